/* Takes a page fault on `struct page_head.stamp` in each of many fresh pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 2000 };

#ifdef REORDERED
struct page_head { long owner, other, stamp; char rest[4072]; };
#else
struct page_head { long owner, stamp, other; char rest[4072]; };
#endif

__attribute__((noipa)) void stamp(struct page_head *page) { page->stamp = 1; }

/* With an argument, it goes on for that many rounds of 20 ms. */
int main(int count, char **arguments) {
    for (int rounds = count > 1 ? atoi(arguments[1]) : 1; rounds > 0; rounds--) {
        size_t size = PAGES * sizeof(struct page_head);
        struct page_head *pages = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        for (int i = 0; i < PAGES; i++)
            stamp(&pages[i]);
        munmap(pages, size);
        usleep(20000);
    }
}
