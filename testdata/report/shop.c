/* Small functions with known accesses, for synthetic recordings. It is never run. */
#include <string.h>

#define KEEP __attribute__((noipa))

struct stock {
	long count;
	long reserved;
};

struct item {
	long id;
#ifdef REBUILT
	long added;
#endif
	long price;
	char name[112];
	struct stock stock;
	long (*discount)(long);
};

struct shelf {
	long visits;
	struct stock slots[64];
};

struct shelf shelf;
struct stock bins[64];

KEEP long read_price(const struct item *item)
{
	return item->price;
}

KEEP long read_count(const struct item *item)
{
	return item->stock.count;
}

KEEP void write_price(struct item *item, long price)
{
	item->price = price;
}

KEEP void write_both(struct item *item, struct shelf *on, long value)
{
	on->visits = value;
	item->id = value;
}

KEEP void restock(struct item *item, const struct stock *from)
{
	item->stock = *from;
}

KEEP long read_slot(long slot)
{
	return shelf.slots[slot].reserved;
}

KEEP long read_anything(unsigned long address)
{
	long value;

	__asm__ volatile("mov (%1), %0" : "=r"(value) : "r"(address ^ 0x55));
	return value;
}

KEEP long halve(long price)
{
	return price / 2;
}

KEEP long apply_discount(const struct item *item)
{
	return item->discount(7) + 1;
}

KEEP long rename_item(struct item *item, const char *name, size_t length)
{
	memcpy(item->name, name, length);
	return length;
}

KEEP void clear(struct item *item)
{
	long words = sizeof *item / 8;

	__asm__ volatile("rep stosq" : "+D"(item), "+c"(words) : "a"(0L) : "memory");
}

int main(void)
{
	return 0;
}
