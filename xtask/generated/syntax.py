"""How each language spells the few constructs that the generator writes by itself."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Syntax:
    cast: str
    condition: str
    index: str
    # What lies between a pointer and its member.
    arrow: str
    member: str
    array: str
    pointer: str
    embedded: str
    # Declare a variable for the target of a pointer member, to change it or only to read it.
    follow: str
    follow_to_read: str
    counter: str
    initialise: str
    never_inline: str
    may_inline: str
    function: str
    private: str
    parameter: str
    hold: str
    lend: str
    rounds: str


C = Syntax(
    cast="({type})({value})",
    condition="if ({test}) {{",
    index="[acc % {length}]",
    arrow="->",
    member="{type} {name}{array};",
    array="[{length}]",
    pointer="struct {type} *",
    embedded="struct {type}",
    follow="struct {type} *{name} = {value};",
    follow_to_read="const struct {type} *{name} = {value};",
    counter="u64 {name} = {value};",
    initialise="{owner}{name} = {value};",
    never_inline="__attribute__((noinline))",
    may_inline="",
    function="{result} {name}({parameters}) {{",
    private="static ",
    parameter="{type} {name}",
    hold="{type} {name} = {value};",
    lend="{name}",
    rounds="for (size_t round = 0; round < n / 4; round++) {{",
)

CPP = replace(C, hold="auto {name} = {value};")

RUST = Syntax(
    cast="(({value}) as {type})",
    condition="if {test} {{",
    index="[acc as usize % {length}]",
    arrow=".",
    member="{name}: {type},",
    array="[{type}; {length}]",
    pointer="Box<{type}>",
    embedded="{type}",
    follow="let {name} = &mut *{value};",
    follow_to_read="let {name} = &*{value};",
    counter="let mut {name}: u64 = {value};",
    initialise="{name}: {value},",
    never_inline="#[inline(never)]",
    may_inline="#[inline]",
    function="fn {name}({parameters}) -> {result} {{",
    private="",
    parameter="mut {name}: {type}",
    hold="let mut {name} = std::hint::black_box({value});",
    lend="&mut {name}",
    rounds="for _ in 0..n / 4 {{",
)

GO = Syntax(
    cast="{type}({value})",
    condition="if {test} {{",
    index="[acc%{length}]",
    arrow=".",
    member="{name} {array}{type}",
    array="[{length}]",
    pointer="*{type}",
    embedded="{type}",
    follow="{name} := {value}",
    follow_to_read="{name} := {value}",
    counter="{name} := {value}",
    initialise="{owner}{name} = {value}",
    never_inline="//go:noinline",
    may_inline="",
    function="func {name}({parameters}) {result} {{",
    private="",
    parameter="{name} {type}",
    hold="{name} := {value}",
    lend="{name}",
    rounds="for round := 0; round < n/4; round++ {{",
)

SYNTAXES = {"c": C, "cpp": CPP, "rust": RUST, "go": GO}
