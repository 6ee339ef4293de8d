/* C layouts that debug info encodes in more than one way, or that are easy to misread. */
#include <stdatomic.h>

struct job { long id; struct job *next; unsigned prio:3, ready:1, :0, tag:12; };

struct __attribute__((packed)) wire { unsigned char kind; unsigned len:30, crc:10; unsigned char end; };

typedef struct { long hits, miss; } tally;
typedef struct { long lo, hi; } span;
typedef const span *span_ref;

struct pair { int k, v; };
struct bag { int n, cap; struct pair e[]; };
struct old_bag { char n; struct pair e[0]; };

struct board {
    long gen;
    struct { int on, off; } lamp[4];
    union { long raw; struct { int lo, hi; }; };
};

typedef struct conn {
    char state;
    span_ref window;
    int (*log)(const char *, ...);
    const char *const names[2][3];
    short (*rows)[4];
    enum { IDLE, BUSY = 4 } mode;
    tally counts;
    _Atomic long users __attribute__((aligned(64)));
    char last;
} conn_t;

struct cell { long key; struct cell *next; };

struct job job;
struct wire wire;
struct bag bag;
struct old_bag old_bag;
struct board board;
conn_t conn;
struct cell first_cell;

int main(void) { return job.ready; }
