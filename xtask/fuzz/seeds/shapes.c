/* One of each kind of type and of control flow, in as few bytes as will do. */
enum state { IDLE, READING, WRITING, CLOSING, DONE };
typedef struct node { struct node *next, *previous; } node_t;

struct conn {
	int fd;
	unsigned open : 1, mode : 3;
	enum state state;
	union { long number; double real; struct { short low, high; }; };
	node_t link;
	const volatile char *name;
	void (*handler)(struct conn *, int);
	struct { int key; char value[3]; } slots[4][2];
	char tail[];
} __attribute__((aligned(64)));

struct conn *current;
node_t idle;
__thread node_t local;
void *memcpy(void *, const void *, unsigned long);
__attribute__((cold, noreturn)) void fail(void);

static inline struct conn *owner(node_t *link)
{
	return (struct conn *)((char *)link - __builtin_offsetof(struct conn, link));
}

int step(struct conn *conn, int row, unsigned long length)
{
	if (!conn->open)
		fail();
	switch (conn->state) {
	case IDLE: conn->handler(conn, row); break;
	case READING: memcpy(conn->tail, current, length); break;
	case WRITING: conn->slots[row][1].key++; break;
	case CLOSING: local = conn->link; break;
	case DONE: return conn->high;
	}
	return conn->fd;
}

long total(void)
{
	long sum = 0;

	for (node_t *link = idle.next; link != &idle; link = link->next)
		sum += owner(link)->number + step(owner(link), sum & 3, 8);
	return sum;
}
