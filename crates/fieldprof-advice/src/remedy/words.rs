//! What each remedy says: its action, its evidence, and a sketch in the program's language.

use fieldprof_profile::{Site, Source, bytes, without_parameters};
use fieldprof_source::Dependence;
use fieldprof_types::Language;

use super::RemedyKind;
use super::container::Shape;
use crate::advise::Advice;
use crate::sharing::Finding;
use crate::words::list;

pub(super) fn function(name: &str) -> String {
    without_parameters(name).to_owned()
}

pub(super) fn outside_project() -> String {
    "For a patch, run fieldprof in a folder that holds the source.".into()
}

pub(super) fn no_patch(why: &Dependence) -> String {
    format!("There is no patch, because {why}.")
}

/// `24 to 16 bytes, 31 MiB`
fn saving(advice: &Advice) -> Option<String> {
    let saved = advice.saved_bytes.filter(|&saved| saved > 0)?;
    Some(format!("{} to {} bytes, {}", advice.size_before, advice.size_after, bytes(saved)))
}

pub(super) fn layout_action(kind: RemedyKind, advice: &Advice) -> String {
    let (name, moved) = (&advice.type_name, list(advice.moves.iter().map(|it| &it.member)));
    match (kind, &advice.split) {
        (RemedyKind::Split, Some(split)) => {
            format!("Move {} out of {name}, behind a pointer.", list(&split.cold))
        }
        (RemedyKind::Shrink, _) => {
            let saving = saving(advice).map(|it| format!(": {it}")).unwrap_or_default();
            format!("Fill the holes in {name} by moving {moved}{saving}.")
        }
        (RemedyKind::Pad, _) if advice.moves.is_empty() => format!("Give each {name} its own cache lines."),
        (RemedyKind::Pad, _) => format!("Keep {moved} off the line that other threads use in {name}."),
        _ => format!("Move {moved} in {name}, next to the members that are used at the same time."),
    }
}

pub(super) fn layout_evidence(kind: RemedyKind, advice: &Advice) -> Vec<String> {
    let (before, share) = (advice.size_before, advice.percent);
    let fact = match (kind, &advice.split) {
        (RemedyKind::Split, Some(split)) => {
            let (name, before, after) =
                split.wrapper.clone().unwrap_or((advice.type_name.clone(), before, split.hot_size));
            format!(
                "An array of {name} takes {share:.0}% of the samples. Each element would shrink from {before} to {after} bytes."
            )
        }
        (RemedyKind::Shrink, _) => format!(
            "It takes {share:.0}% of the samples, and would shrink from {before} to {} bytes.",
            advice.size_after
        ),
        (RemedyKind::Pad, _) => format!(
            "It takes {share:.0}% of the samples, while threads write different data on the same cache line."
        ),
        _ => {
            let (before, after) = (advice.mean_hot_lines_before, advice.mean_hot_lines_after);
            format!(
                "It takes {share:.0}% of the samples. Its hot members lie on {before:.1} cache lines, and would lie on {after:.1}."
            )
        }
    };
    let on_heap =
        advice.live_objects.zip(advice.saved_bytes).filter(|it| it.0 > 0 && advice.size_after < before);
    let on_heap = on_heap.filter(|_| kind != RemedyKind::Split).map(|(objects, saved)| match saved {
        0 => format!("That saves nothing on the heap, since the allocator rounds its {objects} objects up as before."),
        _ => format!("Its {objects} objects at the heap's peak would take {} less, after the allocator's size classes.", bytes(saved)),
    });
    [fact]
        .into_iter()
        .chain(on_heap)
        .chain(advice.warnings.iter().filter(|_| kind != RemedyKind::Split).map(ToString::to_string))
        .collect()
}

pub(super) fn false_sharing(finding: &Finding) -> String {
    let (threads, fields) = (finding.threads.len(), list(&finding.fields));
    format!(
        "{threads} threads use different parts of one cache line ({fields}), for {:.0}% of the samples.",
        finding.percent
    )
}

pub(super) fn padding_sketch(place: Option<&Source>, line: u64) -> String {
    match place.and_then(|it| it.file.rsplit('.').next()) {
        Some("rs") => format!("#[repr(align({line}))]\nstruct Padded<T>(T);\n"),
        Some("go") => format!("type padded struct {{\n    value int64\n    _     [{line} - 8]byte\n}}\n"),
        _ => format!("struct padded {{ long value; }} __attribute__((aligned({line})));\n"),
    }
}

pub(super) fn prefetch_action(function: &str, distance: u64) -> String {
    format!("In the loop in {function}, prefetch the data of the pass that is {distance} ahead.")
}

pub(super) fn prefetch_evidence(percent: f64, callee: Option<&str>, access: Option<&Source>) -> Vec<String> {
    let within = callee.map(|name| format!(" in {name}")).unwrap_or_default();
    let at = access
        .map(|line| format!(" The first wait of each is{within} at {}.", line.short()))
        .unwrap_or_default();
    vec![format!(
        "Its passes wait for {percent:.0}% of the samples, although none needs the result of the one before.{at}"
    )]
}

pub(super) fn prefetch_sketch(language: Language, in_rust: &str, distance: u64, has_stages: bool) -> String {
    let twice = 2 * distance;
    match (language, has_stages) {
        (Language::Rust, _) => format!(
            "for (i, key) in keys.iter().enumerate() {{
    if let Some(later) = keys.get(i + {distance}) {{
        let pointer = std::ptr::from_ref(&table[slot(later)]);
        {in_rust}
    }}
    look_up(key);
}}\n"
        ),
        (Language::Go, _) => format!(
            "// Go has no prefetch, but a short loop of loads lets their misses overlap.
for start := 0; start < len(keys); start += {twice} {{
    batch := keys[start:min(start+{twice}, len(keys))]
    for _, key := range batch {{ touched += table[slot(key)].id }}
    for _, key := range batch {{ lookUp(key) }}
}}\n"
        ),
        (_, false) => format!(
            "for (i = 0; i < n; i++) {{
    if (i + {distance} < n) __builtin_prefetch(&table[slot(i + {distance})]);
    use(&table[slot(i)]);
}}\n"
        ),
        (_, true) => format!(
            "for (i = 0; i < n; i++) {{
    if (i + {twice} < n) __builtin_prefetch(&table[slot(keys[i + {twice}])]);  /* first the slot */
    if (i + {distance} < n) __builtin_prefetch(table[slot(keys[i + {distance}])]);     /* then its entry */
    look_up(keys[i]);
}}\n"
        ),
    }
}

pub(super) fn container_action(shape: Shape, owner: &str, is_checked: bool) -> String {
    match shape {
        Shape::Tree if is_checked => format!("Make {owner} a hash table instead of a tree."),
        Shape::Tree => format!(
            "Find the entries of {owner} through a hash table, and keep the tree only for what needs its order."
        ),
        Shape::OrderedTree => format!(
            "Keep {owner} in a B-tree or a sorted array, which stay in order but have many keys on each line."
        ),
        Shape::List => format!("Keep the elements of {owner} in an array instead of a list."),
        Shape::ChainedTable => {
            format!(
                "Shorten the chains of {owner}: use more buckets, keep each key's hash in its node, or make it a flat table."
            )
        }
        Shape::FarKeys => {
            format!("Keep each key's hash or first bytes in {owner}, beside the pointer to the key.")
        }
    }
}

pub(super) fn container_evidence(
    shape: Shape,
    percent: f64,
    obstacle: Option<&Dependence>,
    is_checked: bool,
) -> Vec<String> {
    let way = match shape {
        Shape::Tree | Shape::OrderedTree => "going down from node to node",
        Shape::List => "going from node to node",
        Shape::ChainedTable => "going from a bucket to its nodes and their keys",
        Shape::FarKeys => "for the bytes of keys that it compares",
    };
    let checked =
        is_checked.then(|| "The program only searches it, and never goes through it in order.".into());
    [format!("It waits for {percent:.0}% of the samples, {way}.")]
        .into_iter()
        .chain(checked)
        .chain(obstacle.map(no_patch))
        .collect()
}

pub(super) fn container_sketch(shape: Shape, language: Language, is_standard: bool) -> String {
    match (shape, language, is_standard) {
        (Shape::Tree | Shape::ChainedTable, Language::Go, _) => {
            "var index map[Key]Value // searches go here\n"
        }
        (Shape::OrderedTree, Language::Go, _) => "var sorted []Entry // with sort.Search\n",
        (Shape::List, Language::Go, _) => "var items []Item // an index replaces each link\n",
        (Shape::FarKeys, Language::Go, _) => {
            "if entry.hash == hash && entry.key == key { // most keys are never read\n"
        }
        (Shape::Tree | Shape::ChainedTable, Language::Rust, _) => {
            "let index: HashMap<Key, Value>; // instead of the tree or its nodes\n"
        }
        (Shape::List, Language::Rust, _) => {
            "let items: Vec<Item>; // or VecDeque; an index replaces each link\n"
        }
        (_, Language::Rust, _) => "struct Entry { hash: u64, key: String } // compare `hash` first\n",
        (Shape::Tree, Language::Cpp, _) => "std::unordered_map<Key, Value> index;  // searches go here\n",
        (Shape::OrderedTree, ..) => {
            "std::vector<std::pair<Key, Value>> sorted;  // with std::lower_bound, or absl::btree_map\n"
        }
        (Shape::List, Language::Cpp, _) => {
            "std::vector<Item> items;  // or std::deque, if elements must not move\n"
        }
        (Shape::ChainedTable, Language::Cpp, true) => {
            "boost::unordered_flat_map<Key, Value> table;  // elements move when it grows\n"
        }
        (Shape::List, ..) => {
            "struct item *items;  /* one block; an index replaces each link */\nsize_t count;\n"
        }
        (Shape::FarKeys, ..) => {
            "if (entry->hash == hash && strcmp(entry->key, key) == 0)  /* most keys are never read */\n"
        }
        (Shape::Tree | Shape::ChainedTable, ..) => {
            "struct slot { uint32_t hash; struct node *node; } *slots;  /* at most half are in use */
for (i = hash & mask; slots[i].node; i = (i + 1) & mask)
    if (slots[i].hash == hash && equal(slots[i].node, key)) return slots[i].node;\n"
        }
    }
    .into()
}

pub(super) fn pool_action(ty: &str, site: Option<&Site>) -> String {
    let place = site.map(|site| format!(" of {}", site.short())).unwrap_or_default();
    format!("Allocate each {ty}{place} from a pool, so that those which are used in turn are neighbours.")
}

/// `strangers` is the share of their neighbours that come from other sites.
pub(super) fn pool_evidence(percent: f64, size: u64, strangers: Option<f64>) -> Vec<String> {
    let fact = format!(
        "They take {size} bytes each, lie among other allocations, and wait for {percent:.0}% of the samples."
    );
    let scatter =
        strangers.map(|it| format!("{:.0}% of the blocks next to them come from other sites.", 100.0 * it));
    [fact].into_iter().chain(scatter).collect()
}

pub(super) fn pool_sketch(language: Language) -> String {
    match language {
        Language::Rust => "let pool = typed_arena::Arena::new();\nlet node = pool.alloc(node);\n",
        Language::Cpp => "std::pmr::monotonic_buffer_resource pool;\nstd::pmr::list<Item> items(&pool);  // or: new (pool.allocate(sizeof(Item))) Item\n",
        Language::Go => "if len(pool) == 0 { pool = make([]Node, 4096) }\nnode := &pool[0]\npool = pool[1:]\n",
        Language::C => "if (next == end) end = (next = malloc(4096 * sizeof *next)) + 4096;\nreturn next++;  /* freed nodes go on a list of their own */\n",
    }
    .into()
}

pub(super) fn pages_action(setting: Option<(&str, (&str, &str))>, is_allowed: bool) -> String {
    let action = setting.map_or_else(
        || "Ask for huge pages for the large blocks, with madvise.".into(),
        |(allocator, (name, value))| {
            format!("Run it with {name}={value}, so that {allocator} asks for huge pages.")
        },
    );
    let switch =
        " They are switched off; first write `madvise` to /sys/kernel/mm/transparent_hugepage/enabled.";
    action + if is_allowed { "" } else { switch }
}

pub(super) fn pages_evidence(percent: f64, bytes: u64, faults: f64) -> Vec<String> {
    let faults = (faults >= 1.0).then(|| format!("About {faults:.0}% of the CPU time goes on page faults."));
    let reach = format!(
        "{percent:.0}% of the samples wait at scattered places in {} MiB, far more than the TLB covers.",
        bytes >> 20
    );
    [reach].into_iter().chain(faults).collect()
}

pub(super) fn pages_sketch(language: Language) -> String {
    match language {
        Language::Rust => "unsafe { libc::madvise(block.cast(), bytes, libc::MADV_HUGEPAGE) }; // aligned, and not yet touched\n",
        Language::Go => "syscall.Madvise(bytes, syscall.MADV_HUGEPAGE) // aligned, and not yet touched\n",
        _ => "madvise(block, bytes, MADV_HUGEPAGE);  /* aligned to 2 MiB, and not yet touched */\n",
    }
    .into()
}
