// One use of everything that the dynamic loader or the unwinder fills in.
extern "C" {
extern long imported;
void called();
long defined[4];
extern long *const table[] = {&defined[1], &imported};

__thread long padding = 1;
__attribute__((tls_model("initial-exec"))) __thread long initial = 2;
__thread long general = 3;

long sum() { return imported + defined[0] + initial + general; }

struct Guard { ~Guard() { called(); } };
void guarded() { Guard guard; called(); }
}
