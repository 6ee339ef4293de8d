/* Compiled twice: once with another `struct cell` of the same size, once repeating shapes.c's. */
#ifdef OTHER
struct cell { struct cell *up; double w; } other_cell;
#else
struct cell { long key; struct cell *next; } same_cell;
#endif
