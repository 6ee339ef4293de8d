//! One binary ready for questions: its types, its code and what each instruction accesses.
