// Finds types and members by the names that people type, as `layout` does.

const KEYWORD = /^(struct|union|class|enum)\s+/;
const bareName = (text) => text.replace(KEYWORD, "");
const compact = (text) => text.replace(/\s+/g, "");
const wordsOf = (text) => text.match(/\w+/g) ?? [];
const lower = (text) => text.toLowerCase();
// `a[3]->b` and `a.b` both mean the member `a[].b`.
const plainPath = (path) => compact(path).replaceAll("->", ".").replace(/\[\w*\]/g, "");

function withoutArguments(text) {
  const shorter = text.replace(/<[^<>]*>/g, "");
  return shorter === text ? text : withoutArguments(shorter);
}

// The least is the best: the whole name, the name without namespaces or template arguments, or with
// the default arguments that the page leaves out.
function nameFit(name, pattern) {
  const endsWell = (text) => text === pattern || text.endsWith(`::${pattern}`);
  if (endsWell(name)) return name === pattern ? 0 : 1;
  if (!name.includes("<")) return Infinity;
  if (endsWell(withoutArguments(name))) return 2;
  const own = (text) => withoutArguments(text).split("::").at(-1);
  if (!pattern.includes("<") || own(name) !== own(pattern)) return Infinity;
  const argumentsOf = (text) => wordsOf(text.slice(text.indexOf("<")));
  const typed = argumentsOf(pattern);
  let next = 0;
  return argumentsOf(name).every((word) => (next = typed.indexOf(word, next) + 1) > 0) ? 3 : Infinity;
}

function typeFit(type, text, spell = String) {
  const keyword = text.match(KEYWORD)?.[1];
  if (keyword && (keyword === "union") !== type.name.startsWith("union ")) return Infinity;
  const fit = (name) => nameFit(spell(compact(bareName(name))), spell(compact(bareName(text))));
  return Math.min(fit(type.name), ...(type.aliases ?? []).map((alias) => fit(alias) + 0.5));
}

// The whole path is better than its end.
function memberFit(member, text, spell = String) {
  const [path, wanted] = [spell((member.plain ??= plainPath(member.path))), spell(plainPath(text))];
  return path === wanted ? 0 : path.endsWith(`.${wanted}`) || path.endsWith(`::${wanted}`) ? 1 : Infinity;
}

// Each way to read `conn.id`, `conn->id` or `Conn::id` as a type and a member.
const splits = (text) => [...text.matchAll(/\.|->|::/g)].map((at) => [text.slice(0, at.index).trim(), text.slice(at.index + at[0].length)]);

// Types without samples of this event come last.
const allTypes = () => profile.types.toSorted((a, b) => heatOf(b) - heatOf(a));

function bestOf(items, fit) {
  const fits = items.map(fit);
  const best = fits.reduce((best, next) => Math.min(best, next), Infinity);
  return best < Infinity ? items.filter((_, index) => fits[index] === best) : [];
}

// What a link means: a type and a member, or the problem with it.
function resolve(typeText, memberText, id) {
  const types = allTypes().filter((type) => !id || type.id === id);
  const named = (text) => bestOf(types, (type) => (type.name === text ? -1 : typeFit(type, text)));
  const within = (holders, text) => {
    const members = holders.flatMap((type) => type.members.map((it, member) => ({ type, member, it })));
    return bestOf(members, ({ it }) => (it.path === text ? -1 : memberFit(it, text)))[0];
  };
  const inType = (holders, text) => within(holders, text) ?? { type: holders[0], problem: `${holders[0].name} has no member ${text}.` };
  const qualified = (text) => {
    const readings = splits(text).map(([type, member]) => [named(type), member]).filter(([holders]) => holders.length > 0);
    return readings.length > 0 ? inType(...readings.at(-1)) : null;
  };
  if (typeText === null) {
    if (memberText === null) return { type: hottestFirst(types)[0] };
    return within(types, memberText) ?? qualified(memberText) ?? { problem: `No type in this profile has a member ${memberText}.` };
  }
  const holders = named(typeText);
  if (holders.length === 0) return qualified(typeText) ?? { problem: `This profile has no type ${typeText}. Try the search.` };
  return memberText === null ? { type: holders[0] } : inType(holders, memberText);
}

// Every type and member that matches: exact names, then those in another case, then parts of names.
function search(text) {
  const [OTHER_CASE, MEMBER, START, PART] = [10, 4, 20, 30];
  const words = lower(bareName(text)).replaceAll("->", ".").replace(/\[\w*\]/g, "").split(/\s+/).filter(Boolean);
  const exactly = (fit) => Math.min(fit(String), OTHER_CASE + fit(lower));
  const partly = (name, word) => (name.startsWith(word) ? START : name.includes(word) ? PART : Infinity);
  const readings = [...splits(text), ...[...text.matchAll(/\s+/g)].map((at) => [text.slice(0, at.index), text.slice(at.index)])];
  const matches = [];
  for (const type of allTypes()) {
    const names = [type.name, ...(type.aliases ?? [])].map((name) => lower(bareName(name)));
    const inName = (word) => Math.min(...names.map((name) => partly(name, word)));
    const ownRank = Math.min(exactly((spell) => typeFit(type, text, spell)), Math.max(...words.map(inName)));
    matches.push({ type, member: null, rank: ownRank, heat: heatOf(type) });

    const missing = words.filter((word) => inName(word) === Infinity);
    const holders = readings.map(([holder, member]) => [Math.min(exactly((spell) => typeFit(type, holder, spell)), inName(lower(holder))), member]);
    const paths = [[MEMBER, text], ...holders].filter(([rank]) => rank < Infinity);
    type.members.forEach((it, member) => {
      const path = lower((it.plain ??= plainPath(it.path)));
      const rankOf = ([rank, wanted]) => {
        const part = partly(path, lower(plainPath(wanted)));
        return part < Infinity ? rank + Math.min(exactly((spell) => memberFit(it, wanted, spell)), part) : part;
      };
      const hasTheRest = missing.length > 0 && missing.every((word) => path.includes(word));
      matches.push({ type, member, rank: Math.min(...paths.map(rankOf), hasTheRest ? 3 * PART : Infinity), heat: heatOf(it) });
    });
  }
  return matches.filter(({ rank }) => rank < Infinity).sort((a, b) => a.rank - b.rank || b.heat - a.heat);
}
