/* A module whose functions each lie at offset 0 of their own section. */

#ifdef REORDERED
struct gate { long setups, opens, shuts; };
#else
struct gate { long opens, shuts, setups; };
#endif
struct door { long width, slams; };
struct hinge { long turns, squeaks; };

__attribute__((section(".modinfo"), used)) static const char vermagic[] = "vermagic=6.12.0-test SMP";
struct door door;
extern struct hinge kernel_hinge;

long shut(struct gate *g) { return g->shuts; }
void slam(void) { door.slams++; }
long squeak(void) { return kernel_hinge.squeaks; }

/* The loader puts this elsewhere, so it must not push the next section along. */
__attribute__((section(".init.text"), aligned(256))) long set_up(struct gate *g) { return g->setups; }

/* Loaded 256 bytes after the start of `.text`. */
__attribute__((section(".text.side"), aligned(256))) long open_gate(struct gate *g) { return g->opens; }
