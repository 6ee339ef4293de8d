/* A kernel in miniature. */

#ifdef REORDERED
struct queue { long length, drops, head; };
#else
struct queue { long head, length, drops; };
#endif

const char linux_banner[] = "Linux version 6.12.0-test (gcc)";
struct queue backlog;

long queue_length(struct queue *q) { return q->length; }
void count_drop(void) { backlog.drops++; }
