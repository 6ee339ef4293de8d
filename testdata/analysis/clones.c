// gcc passes these clones a member instead of the struct, and describes no such parameter.
struct leaf { long x, y; };
struct root { long pad; struct leaf *l; };

static __attribute__((noinline)) long inner(struct root *r) { return r->l->y * 3; }
//= inner: struct leaf+8 y
int main(int count, char **words) { struct root **roots = (void *)words; return inner(roots[0]) + inner(roots[count]); }
//= main: struct root+8 l
