/* A particle system. Each step reads a few bytes of every particle, and drags along what only the
 * editor needs. */
#include <stdio.h>
#include <stdlib.h>

enum { PARTICLES = 400000 };

struct particle {
	float x, y;
	float speed_x, speed_y;
	char label[48];
	double born;
	float colours[8][4];
	char texture[56];
};

static void spawn(struct particle *particle, int number)
{
	particle->x = number % 1000;
	particle->y = number / 1000;
	particle->speed_x = number % 7 - 3;
	particle->speed_y = number % 5;
	particle->born = number / 60.0;
	particle->colours[0][3] = 1;
	particle->label[0] = 'a' + number % 26;
	particle->texture[0] = 0;
}

__attribute__((noinline)) static void step(struct particle *particles, float seconds)
{
	for (struct particle *particle = particles; particle < particles + PARTICLES; particle++) {
		particle->speed_y -= 9.8f * seconds;
		particle->x += particle->speed_x * seconds;
		particle->y += particle->speed_y * seconds;
	}
}

int main(int argc, char **argv)
{
	int steps = argc > 1 ? atoi(argv[1]) : 300;
	struct particle *particles = calloc(PARTICLES, sizeof *particles);
	for (int number = 0; number < PARTICLES; number++)
		spawn(&particles[number], number);
	for (int done = 0; done < steps; done++)
		step(particles, 0.01f);
	struct particle *last = &particles[PARTICLES - 1];
	printf("%s, born at %.1f, is at %.1f, %.1f\n", last->label, last->born, last->x, last->y);
}
