//! What functions of the C library do with the bytes that they are given.

/// The positions of a routine's pointers and of its length.
#[derive(Clone, Copy)]
pub(super) enum Routine {
    Fill {
        length: usize,
    },
    /// It copies between its first two arguments.
    Copy,
    /// The bytes leave the program, come into it, or decide a result.
    Transfer,
    /// It only handles whole objects.
    Harmless,
    /// It hands whole objects to the function that compares them.
    Sort,
    Allocate,
}

pub(super) fn named(name: &str) -> Option<Routine> {
    let name = name.trim_start_matches("__builtin_").trim_start_matches('_').trim_end_matches("_chk");
    Some(match name {
        "memset" | "memset_explicit" => Routine::Fill { length: 2 },
        "bzero" | "explicit_bzero" => Routine::Fill { length: 1 },
        "memcpy" | "memmove" | "mempcpy" | "bcopy" => Routine::Copy,
        "read" | "write" | "pread" | "pwrite" | "pread64" | "pwrite64" | "fread" | "fwrite"
        | "fread_unlocked" | "fwrite_unlocked" | "send" | "sendto" | "recv" | "recvfrom" | "ioctl"
        | "msgsnd" | "msgrcv" | "mq_send" | "mq_receive" | "gzread" | "gzwrite" | "sputn" | "sgetn"
        | "memcmp" | "bcmp" | "memchr" | "strlen" | "strcmp" | "strncmp" | "strcpy" | "strncpy" | "puts"
        | "fputs" | "getrandom" | "copy_to_user" | "copy_from_user" | "syscall" => Routine::Transfer,
        "qsort" | "qsort_r" | "qsort_s" | "mergesort" | "heapsort" | "bsearch" | "lfind" | "lsearch"
        | "tsearch" | "tfind" | "tdelete" => Routine::Sort,
        "munmap" | "madvise" | "posix_madvise" | "mlock" | "munlock" | "mprotect" | "mremap" | "prefetch"
        | "printf" | "fprintf" | "assume_aligned" => Routine::Harmless,
        _ => {
            let name = name.to_ascii_lowercase();
            let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
            match (has(&["free", "dealloc"]), has(&["alloc", "memalign"])) {
                (true, _) => Routine::Harmless,
                (_, true) => Routine::Allocate,
                _ => return None,
            }
        }
    })
}

/// Whether a project's own macro of this name would only hide what it does.
pub(super) fn keeps_its_name(name: &str) -> bool {
    ["offsetof", "const", "static_assert", "_Static_assert", "NULL", "memset", "memcpy", "memmove", "memcmp"]
        .contains(&name)
}
