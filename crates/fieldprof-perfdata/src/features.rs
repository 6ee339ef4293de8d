//! The optional sections that describe a recording, to and from a [`Header`].

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::abi::misc;
use crate::attr::Attr;
use crate::bytes::{Envelope, Input, Output};
use crate::cache::Cache;
use crate::contents::Contents;
use crate::header::{BuildId, BuildIdEntry, Group, Header};
use crate::sample::CpuMode;

pub const BUILD_ID: u64 = 2;
pub const HOSTNAME: u64 = 3;
const OS_RELEASE: u64 = 4;
const VERSION: u64 = 5;
const ARCH: u64 = 6;
const CPU_COUNT: u64 = 7;
const CPU_DESCRIPTION: u64 = 8;
const CPU_ID: u64 = 9;
const COMMAND_LINE: u64 = 11;
const EVENT_NAMES: u64 = 12;
const PMUS: u64 = 16;
const GROUPS: u64 = 17;
/// Where the pieces of a trace are, so that perf can read them before the records that they belong among.
pub const TRACE_INDEX: u64 = 18;
const CACHES: u64 = 20;
const CACHES_VERSION: u32 = 1;
pub const DIRECTORY: u64 = 24;
/// Ours. perf counts up from the other end, and skips the sections after the last that it knows.
const CONTENTS: u64 = 63;

/// Whether [`parse`] has a use for the feature; others can be large and are never loaded.
pub fn is_known(feature: u64) -> bool {
    matches!(feature, BUILD_ID..=CPU_ID | COMMAND_LINE | EVENT_NAMES | PMUS | GROUPS | CACHES | CONTENTS)
}

/// Adds one section to `header`; `None` if it is malformed.
pub fn parse(header: &mut Header, feature: u64, mut input: Input) -> Option<()> {
    let mut text = || Some(Some(input.string()?).filter(|text| !text.is_empty()));
    match feature {
        HOSTNAME => header.hostname = text()?,
        OS_RELEASE => header.os_release = text()?,
        VERSION => header.recorder_version = text()?,
        ARCH => header.arch = text()?,
        CPU_DESCRIPTION => header.cpu_description = text()?,
        CPU_ID => header.cpu_id = text()?,
        CPU_COUNT => (header.cpus_available, header.cpus_online) = (input.u32(), input.u32()),
        COMMAND_LINE => header.command_line = list(&mut input, Input::string)?,
        PMUS => header.pmus = list(&mut input, |input| Some((input.u32()?, input.string()?)))?,
        GROUPS => {
            let mut groups = list(&mut input, parse_group)?;
            groups.retain(|group| group.leader.saturating_add(group.size) <= header.events.len());
            groups.truncate(header.events.len());
            header.groups = groups;
        }
        CACHES if input.u32()? == CACHES_VERSION => header.caches = list(&mut input, parse_cache)?,
        CONTENTS => header.contents.extend(std::iter::from_fn(|| Contents::parse(&mut input))),
        EVENT_NAMES => parse_event_names(header, input)?,
        BUILD_ID => {
            while !input.rest.is_empty() {
                let size = Envelope::size(input.rest, input.order)?;
                header
                    .build_ids
                    .extend(parse_build_id(Envelope::parse(input.take(size as u64)?, input.order)?));
            }
        }
        _ => {}
    }
    Some(())
}

/// Grows with the items found, not with the count claimed.
fn list<'a, T>(input: &mut Input<'a>, item: impl Fn(&mut Input<'a>) -> Option<T>) -> Option<Vec<T>> {
    (0..input.u32()?).map(|_| item(input)).collect()
}

fn parse_group(input: &mut Input) -> Option<Group> {
    input.string()?;
    Some(Group { leader: input.u32()? as usize, size: input.u32()? as usize })
}

fn parse_cache(input: &mut Input) -> Option<Cache> {
    let (level, line, sets, ways) = (input.u32()?, input.u32()?, input.u32()?, input.u32()?);
    Some(Cache {
        level,
        line,
        sets,
        ways,
        kind: input.string()?,
        size: input.string()?,
        cpus: input.string()?,
    })
}

fn parse_event_names(header: &mut Header, mut input: Input) -> Option<()> {
    let (count, attr_size) = (input.u32()?, input.u32()?);
    for position in 0..count as usize {
        input.take(attr_size.into())?;
        let (id_count, name) = (input.u32()?, input.string()?);
        let first_id = input.words(id_count.into())?.get(0);
        let Some(event) = header.events.get_mut(position) else { break };
        if !name.is_empty() && first_id.is_none_or(|id| event.ids.is_empty() || event.ids.contains(&id)) {
            event.name = name;
        }
    }
    Some(())
}

pub fn parse_build_id(frame: Envelope) -> Option<BuildIdEntry> {
    let mut input = frame.body;
    let (_pid, mut id, trailer) = (input.u32()?, input.take(20)?, input.take(4)?);
    if frame.misc & misc::BUILD_ID_SIZE != 0 {
        id = id.get(..trailer[0].into())?;
    } else {
        // Before perf 5.11 shorter ids were padded with zeros.
        while let Some(shorter) = id.strip_suffix(&[0; 4]) {
            id = shorter;
        }
    }
    let path = OsStr::from_bytes(input.c_string()).into();
    Some(BuildIdEntry { path, id: BuildId::new(id)?, mode: CpuMode::from_misc(frame.misc) })
}

/// One entry, which has the shape of a record of the given kind.
pub fn encode_build_id(entry: &BuildIdEntry, kind: u32, out: &mut Output) {
    let mut body = Output::new(out.order);
    body.u32(u32::MAX).raw(&entry.id.padded).raw(&[entry.id.as_bytes().len() as u8, 0, 0, 0]);
    body.raw(entry.path.as_os_str().as_bytes()).zeros(1);
    body.zeros(body.bytes.len().next_multiple_of(8) - body.bytes.len());
    if let Ok(size) = u16::try_from(Envelope::HEADER_SIZE + body.bytes.len()) {
        out.u32(kind).u16(entry.mode as u16 | misc::BUILD_ID_SIZE).u16(size).raw(&body.bytes);
    }
}

/// The sections that `header` has something for, in the order of their numbers.
pub fn encode(header: &Header) -> Vec<(u64, Vec<u8>)> {
    let section = |feature| {
        let mut out = Output::new(header.byte_order);
        encode_section(header, feature, &mut out)?;
        (!out.bytes.is_empty()).then_some((feature, out.bytes))
    };
    (BUILD_ID..=CACHES).chain([CONTENTS]).filter_map(section).collect()
}

fn encode_section(header: &Header, feature: u64, out: &mut Output) -> Option<()> {
    let count = |length: usize| (length > 0).then_some(length as u32);
    match feature {
        BUILD_ID => header.build_ids.iter().for_each(|entry| encode_build_id(entry, 0, out)),
        CONTENTS => header.contents.iter().for_each(|contents| contents.encode(0, out)),
        HOSTNAME => _ = out.string(header.hostname.as_ref()?),
        OS_RELEASE => _ = out.string(header.os_release.as_ref()?),
        VERSION => _ = out.string(header.recorder_version.as_ref()?),
        ARCH => _ = out.string(header.arch.as_ref()?),
        CPU_DESCRIPTION => _ = out.string(header.cpu_description.as_ref()?),
        CPU_ID => _ = out.string(header.cpu_id.as_ref()?),
        CPU_COUNT => _ = out.u32(header.cpus_available?).u32(header.cpus_online?),
        COMMAND_LINE => {
            out.u32(count(header.command_line.len())?);
            header.command_line.iter().for_each(|word| _ = out.string(word));
        }
        EVENT_NAMES => {
            out.u32(count(header.events.len())?).u32(Attr::SIZE as u32);
            for event in &header.events {
                event.attr.encode(out);
                out.u32(event.ids.len() as u32).string(&event.name).words(&event.ids);
            }
        }
        PMUS => {
            out.u32(count(header.pmus.len())?);
            header.pmus.iter().for_each(|(number, name)| _ = out.u32(*number).string(name));
        }
        GROUPS => {
            out.u32(count(header.groups.len())?);
            for group in &header.groups {
                out.string("{anon_group}").u32(group.leader as u32).u32(group.size as u32);
            }
        }
        CACHES => {
            out.u32(CACHES_VERSION).u32(count(header.caches.len())?);
            for Cache { level, line, sets, ways, kind, size, cpus } in &header.caches {
                out.u32(*level).u32(*line).u32(*sets).u32(*ways).string(kind).string(size).string(cpus);
            }
        }
        _ => {}
    }
    Some(())
}
