// A kernel's per-cpu data, written out as the kernel's macros expand. Built with -DHOLE, struct rq
// has a hole at 0xa60.
#include "case.h"

#define PER_CPU __attribute__((section(".data..percpu"), used))

struct work { long list[2]; void *function; long caller; void *arg; };
struct rq {
  char before[0xa40];
#ifdef HOLE
  long fields[4];
  _Alignas(64) struct work active_balance_work;
#else
  struct work active_balance_work;
#endif
};
struct task { long state, flags; };
struct hot { struct task *current_task; int preempt_count; };
struct lane { long rx, tx; };
struct device { long id; struct lane *lanes; };

PER_CPU char fixed[0x40];
PER_CPU struct rq runqueues;
PER_CPU struct lane lanes;
PER_CPU struct hot hot;
PER_CPU unsigned long this_cpu_off;
unsigned long __per_cpu_offset[64];

#define READ_RQ(operand) \
  __asm__ volatile("mov $runqueues,%%rax; movslq %0,%%rcx; mov __per_cpu_offset(,%%rcx,8),%%rcx; cmpl $0x0," operand \
                   : : "D"(cpu) : "rax", "rcx", "cc")
CASE void base_first(int cpu) { READ_RQ("0xa60(%%rcx,%%rax,1)"); }
CASE void variable_first(int cpu) { READ_RQ("0xa60(%%rax,%%rcx,1)"); }

static inline void *shift(void *pointer, unsigned long offset) {
  unsigned long hidden;
  __asm__("" : "=r"(hidden) : "0"(pointer));
  return (void *)(hidden + offset);
}
static inline void *this_cpu(void *pointer) {
  __asm__("add %%gs:this_cpu_off(%%rip),%0" : "+r"(pointer));
  return pointer;
}

CASE long here(void) { return ((struct lane *)this_cpu(&lanes))->tx; }
//= here: struct lane+8 tx
CASE long there(int cpu) { return ((struct lane *)shift(&lanes, __per_cpu_offset[cpu]))->tx; }
//= there: struct lane+8 tx
CASE void bump(void) { __asm__ volatile("incq %gs:lanes"); }
//= bump: struct lane+0 rx
CASE long dynamic(struct device *d, int cpu) { return ((struct lane *)shift(d->lanes, __per_cpu_offset[cpu]))->tx; }
//= dynamic: struct device+8 lanes; struct lane+8 tx
CASE void dynamic_here(struct device *d) { __asm__ volatile("incq %%gs:8(%0)" : : "r"(d->lanes)); }
//= dynamic_here: struct device+8 lanes; struct lane+8 tx
CASE long current_flags(void) { long *task; __asm__("mov %%gs:hot(%%rip),%0" : "=r"(task)); return task[1]; }
//= current_flags: struct hot+0 current_task; struct task+8 flags

__asm__(".globl __x86_indirect_thunk_rax, __x86_return_thunk, __fentry__\n"
        ".type __x86_indirect_thunk_rax,@function; __x86_indirect_thunk_rax: jmp *%rax; .size __x86_indirect_thunk_rax,2\n"
        ".type __x86_return_thunk,@function; __x86_return_thunk: ret; .size __x86_return_thunk,1\n"
        ".type __fentry__,@function; __fentry__: ret; .size __fentry__,1");

struct driver { struct task *(*owner)(void); };
CASE long through_thunk(struct driver *d) { return ((long *)d->owner())[1]; }
//= through_thunk: struct driver+0 owner; struct task+8 flags

CASE long static_key(struct device *d) {
  long *lanes = (long *)d->lanes;
  __asm__ goto("1: nopl 0(%%rax); .pushsection __jump_table,\"aw\"; .long 1b-., %l0-.; .quad 0; .popsection" : : : : on);
  return 0;
on:
  return lanes[1];
}
//= static_key: struct device+8 lanes; struct lane+8 tx

CASE long warning(struct device *d) {
  long *lanes = (long *)d->lanes;
  __asm__ volatile("ud2" : : "r"(lanes) : "memory");
  return lanes[1];
}
//= warning: struct device+8 lanes; struct lane+8 tx

CASE long tagged(struct device *d) { return ((long *)((unsigned long)d->lanes & ~3UL))[1]; }
//= tagged: struct device+8 lanes; struct lane+8 tx

struct page { unsigned long flags, rest[7]; } *first_page;
unsigned long vmemmap_base;
CASE long page_flags(unsigned long frame) { return *(long *)(vmemmap_base + frame * 64); }
//= page_flags: struct page+0 flags
