// A list whose nodes lie among other allocations.
#include "common.h"

struct job { struct job *next; long cost, deadline; };
struct queue { struct job *jobs; long count; char *last_note; };

APART long total_cost(const struct queue *queue) {
    long sum = 0;
    for (const struct job *job = queue->jobs; job; job = job->next) sum += job->cost;
    return sum;
}

int main(void) {
    struct queue queue = {0};
    for (long i = 0; i < 200000; i++) {
        struct job *job = malloc(sizeof *job);
        job->next = queue.jobs, job->cost = i, queue.jobs = job;
        *(char *volatile *)&queue.last_note = malloc(40 + mix(i) % 1000);
    }
    long sum = 0;
    for (int round = 0; round < 30; round++) { sum += total_cost(&queue); queue.jobs->cost++; }
    printf("%ld\n", sum);
}
