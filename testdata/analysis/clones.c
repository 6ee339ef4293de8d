// gcc passes these clones a member instead of the struct, and describes no such parameter.
struct leaf { long x, y; };
struct root { long pad; struct leaf *l; };

static __attribute__((noinline)) long inner(struct root *r) { return r->l->y * 3; }
//= inner: struct leaf+8 y
long outer(struct root *a, struct root *b) { return inner(a) + inner(b); }
//= outer: struct root+8 l

int main(void) { return 0; }
