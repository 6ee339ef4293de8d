//! Library functions that are known by name.

use fieldprof_isa::{Architecture, Helper};

use super::go;

const SECOND: Option<usize> = Some(1);
const THIRD: Option<usize> = Some(2);

/// A function whose time belongs to the memory that its caller passes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routine {
    pub name: &'static str,
    /// The position of the argument that points to the object, or to the first of two.
    pub object: usize,
    /// For an atomic operation, the bytes that it reads and writes.
    pub atomic_width: Option<u32>,
    /// Whether it writes to that object.
    pub writes: bool,
    pub is_lock: bool,
    /// Whether the object is the header of a map or channel, and stands for all that this holds.
    pub is_container: bool,
    /// Whether its prototype says nothing of the types passed.
    pub takes_bytes: bool,
    /// The position of the argument that points to a second object.
    pub source: Option<usize>,
    /// The position of the argument that counts the bytes.
    pub length: Option<usize>,
    pub returns_first_argument: bool,
}

impl Routine {
    pub fn of_helper(helper: Helper) -> Option<Self> {
        let Helper::Atomic { name, pointer, width } = helper else { return None };
        let (object, atomic_width) = (pointer.into(), Some(width.into()));
        Some(Self { object, atomic_width, writes: true, ..Self::reader(name, None, None) })
    }

    pub fn is_lock_type(&self, name: &str) -> bool {
        let name = name.rsplit([' ', ':']).next().unwrap_or(name);
        let endings = [
            "mutex",
            "Mutex",
            "mutex_t",
            "mtx_t",
            "spinlock",
            "spinlock_t",
            "rwlock",
            "rwlock_t",
            "rw_semaphore",
        ];
        self.is_lock && endings.iter().any(|ending| name.ends_with(ending))
    }

    pub(super) const fn reader(name: &'static str, source: Option<usize>, length: Option<usize>) -> Self {
        Self {
            name,
            object: 0,
            atomic_width: None,
            writes: false,
            is_lock: false,
            is_container: false,
            takes_bytes: true,
            source,
            length,
            returns_first_argument: false,
        }
    }

    const fn writer(name: &'static str, source: Option<usize>, length: Option<usize>) -> Self {
        Self { writes: true, returns_first_argument: true, ..Self::reader(name, source, length) }
    }

    pub(super) const fn lock(name: &'static str) -> Self {
        Self { writes: true, is_lock: true, takes_bytes: false, ..Self::reader(name, None, None) }
    }
}

macro_rules! routines {
    ([$($other:expr),* $(,)?], locks: $($lock:ident)*) => { &[$($other,)* $(Routine::lock(stringify!($lock))),*] };
}

static ROUTINES: &[Routine] = routines!(
    [
        Routine::writer("memcpy", SECOND, THIRD),
        Routine::writer("memmove", SECOND, THIRD),
        Routine::writer("memset", None, THIRD),
        Routine::writer("strcpy", SECOND, None),
        Routine::writer("strncpy", SECOND, THIRD),
        Routine::reader("memcmp", SECOND, THIRD),
        Routine::reader("bcmp", SECOND, THIRD),
        Routine::reader("memchr", None, THIRD),
        Routine::reader("strlen", None, None),
        Routine::reader("strnlen", None, None),
        Routine::reader("strchr", None, None),
        Routine::reader("strcmp", SECOND, None),
        Routine::reader("strncmp", SECOND, None),
    ],
    locks:
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_unlock
    pthread_spin_lock pthread_spin_trylock pthread_spin_unlock
    pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_unlock
    mtx_lock mtx_trylock mtx_unlock
    _raw_spin_lock _raw_spin_lock_bh _raw_spin_lock_irq _raw_spin_lock_irqsave _raw_spin_lock_nested _raw_spin_trylock
    _raw_spin_unlock _raw_spin_unlock_bh _raw_spin_unlock_irq _raw_spin_unlock_irqrestore
    _raw_read_lock _raw_read_lock_bh _raw_read_lock_irq _raw_read_lock_irqsave
    _raw_read_unlock _raw_read_unlock_bh _raw_read_unlock_irq _raw_read_unlock_irqrestore
    _raw_write_lock _raw_write_lock_bh _raw_write_lock_irq _raw_write_lock_irqsave
    _raw_write_unlock _raw_write_unlock_bh _raw_write_unlock_irq _raw_write_unlock_irqrestore
    queued_spin_lock_slowpath native_queued_spin_lock_slowpath queued_read_lock_slowpath queued_write_lock_slowpath
    mutex_lock mutex_lock_nested mutex_lock_interruptible mutex_lock_killable mutex_trylock mutex_unlock
    down_read down_read_killable down_read_trylock down_write down_write_killable down_write_trylock up_read up_write
);

/// Whether a symbol may name a routine such as `memcpy` or a lock function, a variant of one, or a
/// function that one calls. It only spares other functions the search for callers.
pub fn may_be_part_of_routine(symbol: &str, architecture: &dyn Architecture) -> bool {
    const WORDS: [&str; 15] = [
        "mem", "str", "bcmp", "index", "lock", "mutex", "mtx", "spin", "rwsem", "futex", "down_", "up_",
        "wait", "halt", "syscall",
    ];
    architecture.helper(symbol).and_then(Routine::of_helper).is_some()
        || go::is_run_time(symbol)
        || !symbol.starts_with("_Z")
            && !symbol.starts_with("_R")
            && WORDS.iter().any(|word| symbol.contains(word))
}

/// The routine behind a symbol, which may be versioned (`memcpy@GLIBC_2.14`) or fortified (`__memcpy_chk`).
pub(crate) fn named(symbol: &str) -> Option<Routine> {
    let name = symbol.split('@').next()?;
    let name = name
        .strip_prefix("__")
        .map_or(name, |inner| inner.strip_suffix("_chk").unwrap_or(inner.trim_start_matches('_')));
    ROUTINES.iter().find(|routine| routine.name == name).copied().or_else(|| go::routine(symbol))
}

/// Whether a symbol is one of the run-time's exits, which compilers call without declaring.
pub(crate) fn never_returns(symbol: &str) -> bool {
    const EXITS: &[&str] = &[
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__longjmp_chk",
        "__assert_fail",
        "__stack_chk_fail",
        "__chk_fail",
        "_Unwind_Resume",
        "__cxa_throw",
        "__cxa_rethrow",
        "__cxa_bad_cast",
        "__cxa_bad_typeid",
        "__cxa_call_unexpected",
        "__cxa_throw_bad_array_new_length",
        "_ZSt9terminatev",
    ];
    EXITS.contains(&symbol)
        || (symbol.starts_with("_ZSt") && symbol.contains("__throw_"))
        || go::never_returns(symbol)
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_in_every_routine_get_their_callers() {
        for routine in super::ROUTINES {
            assert!(super::may_be_part_of_routine(routine.name, fieldprof_isa::ALL[0]), "{}", routine.name);
        }
    }
}
