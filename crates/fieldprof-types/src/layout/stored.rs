//! How the model's enums are written in a stored layout.

use serde::{Deserialize, Serialize};

use crate::{Keyword, Language, Role};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Keyword", rename_all = "snake_case")]
pub(super) enum StoredKeyword {
    Struct,
    Class,
    Union,
    Enum,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Language", rename_all = "snake_case")]
pub(super) enum StoredLanguage {
    C,
    Cpp,
    Rust,
    Go,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", rename_all = "snake_case")]
pub(super) enum StoredRole {
    Field,
    Bitfield,
    Base,
    VirtualBase { vtable_offset: i64 },
    VtablePointer,
    Discriminant,
    Variant { tag: Option<u64> },
}

pub(super) fn is_field(role: &Role) -> bool {
    *role == Role::Field
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
