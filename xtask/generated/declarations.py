"""Writes each record's definition and the function that fills it."""

from model import Line, Member, Record, plain
from syntax import SYNTAXES


def declare_member(language: str, member: Member) -> str:
    syntax = SYNTAXES[language]
    spelling = syntax.pointer if member.is_pointer else "{type}" if member.is_number else syntax.embedded
    type = spelling.format(type=member.type)
    array = syntax.array.format(type=type, length=member.length) if member.length else ""
    return syntax.member.format(name=member.name, type=array if array and language == "rust" else type, array=array)


def random_number(language: str, type: str) -> str:
    return SYNTAXES[language].cast.format(type=type, value="draw()")


def define_record(language: str, record: Record) -> list[Line]:
    members = [declare_member(language, member) for member in record.members]
    if language == "go":
        return plain(f"type {record.name} struct {{", *members, "}", "", *go_constructor(record), "")
    if language == "rust":
        return plain("#[derive(Clone)]", f"struct {record.name} {{", *members, "}", "", *rust_constructor(record), "")
    name = record.name
    prototypes = [f"void fill_{name}(struct {name} *self);", f"struct {name} *new_{name}(void);"]
    return plain(f"struct {name} {{", *members, "};", *prototypes, "")


def c_constructor(record: Record) -> list[str]:
    name = record.name
    lines = [f"void fill_{name}(struct {name} *self) {{"]
    for member in record.members:
        loop = f"for (int i = 0; i < {member.length}; i++) " if member.length else ""
        target = f"self->{member.name}" + ("[i]" if member.length else "")
        if member.is_pointer:
            lines.append(f"{target} = new_{member.type}();")
        elif member.is_number:
            lines.append(f"{loop}{target} = {random_number('c', member.type)};")
        else:
            lines.append(f"{loop}fill_{member.type}(&{target});")
    allocation = f"struct {name} *self = (struct {name} *)malloc(sizeof *self);"
    return [
        *lines,
        "}",
        "",
        f"struct {name} *new_{name}(void) {{",
        allocation,
        f"fill_{name}(self);",
        "return self;\n}\n",
    ]


def rust_constructor(record: Record) -> list[str]:
    lines = [f"impl {record.name} {{", "#[inline(never)]", "fn new() -> Self {", "Self {"]
    for member in record.members:
        value = random_number("rust", member.type) if member.is_number else f"{member.type}::new()"
        if member.is_pointer:
            value = f"Box::new({value})"
        if member.length:
            value = f"std::array::from_fn(|_| {value})"
        lines.append(f"{member.name}: {value},")
    return [*lines, "}", "}", "}"]


def go_constructor(record: Record) -> list[str]:
    name = record.name
    lines = [f"func new{name}() *{name} {{", f"self := new({name})"]
    for member in record.members:
        value = f"{'' if member.is_pointer else '*'}new{member.type}()"
        if member.is_number:
            value = random_number("go", member.type)
        if member.length:
            lines += [f"for i := range self.{member.name} {{", f"self.{member.name}[i] = {value}", "}"]
        else:
            lines.append(f"self.{member.name} = {value}")
    return [*lines, "return self", "}"]
