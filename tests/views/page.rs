//! The page, in headless Chromium.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use fieldprof_test_support::{Sandbox, stdout, tool};
use serde_json::{Value, json};

use crate::fixture;

/// What the steps of a test use. They see the page only through its elements, as a reader does.
const DRIVER: &str = r#"
const errors = [];
addEventListener("error", (error) => errors.push(error.message));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const drawnAs = (path) => all("main svg [data-member]").find((cell) => cell.firstChild.textContent.startsWith(path + "\n"));
const type = (text) => {
    press("/");
    document.activeElement.value = text;
    document.activeElement.dispatchEvent(new Event("input"));
};
const follow = (link) => (history.replaceState(null, "", link), dispatchEvent(new Event("hashchange")));
const answer = (value) => parent.document.body.replaceChildren(encodeURIComponent(JSON.stringify({ errors, value })));
"#;

/// Opens fieldprof.html at a link, and returns what `steps` return. `None` without Chromium.
fn visit(sandbox: &Sandbox, link: &str, steps: &str) -> Option<Value> {
    visit_at(1280, sandbox, link, steps)
}

/// The page is in a frame, since no window can be as narrow as a phone.
fn visit_at(width: u32, sandbox: &Sandbox, link: &str, steps: &str) -> Option<Value> {
    let mut chromium = Command::new(tool("chromium")?);
    let page = fs::read_to_string(sandbox.path("fieldprof.html")).unwrap();
    let test = format!("<script>(() => {{ {DRIVER} answer((() => {{ {steps} }})()); }})()</script>");
    sandbox.write("test.html", page + &test);
    let frame = format!("<body><iframe width={width} height=700 src='test.html{link}'></iframe>");
    let path = sandbox.write("frame.html", frame);
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]);
    chromium.args((fs::metadata(&path).unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium
        .arg(format!("--user-data-dir={}", sandbox.path("chromium").display()))
        .env("HOME", sandbox.path(""));
    let dom = stdout(chromium.arg("--dump-dom").arg(format!("file://{}", path.display())));

    let body = dom.rsplit_once("<body>").unwrap().1.split('<').next().unwrap().trim();
    assert!(body.starts_with("%7B"), "the page or the steps failed");
    let decode =
        |part: &str| [&[u8::from_str_radix(&part[..2], 16).unwrap()], &part.as_bytes()[2..]].concat();
    let mut answer: Value =
        serde_json::from_slice(&body.split('%').skip(1).flat_map(decode).collect::<Vec<_>>()).unwrap();
    assert_eq!(answer["errors"], json!([]));
    Some(answer["value"].take())
}

#[test]
fn a_reader_finds_types_members_and_lines() {
    let sandbox = fixture::server();
    sandbox.text(&["html"]);
    let steps = r##"
        const seen = { ranking: texts("#types .name"), linked: texts("h1, #detail h2") };
        press("k");
        const box = (path) => drawnAs(path).querySelector("rect").getBBox();
        seen.scale = Math.round((box("next").width + 2) / (box("fd").width + 2));
        seen.rows = ["next", "idle.deadline", "requests"].map((path) => Math.round((box(path).y - box("next").y) / 50));
        seen.holes = texts("main svg .hole title");
        const colour = (path) => getComputedStyle(drawnAs(path).querySelector("rect")).fill;
        seen.colours = new Set(["next", "fd", "idle.deadline", "port"].map(colour)).size;
        click(drawnAs("next"));
        seen.figures = texts("#detail .figures div");
        seen.line = texts("#detail td code")[0];
        seen.link = location.hash;
        drawnAs("next").focus();
        press("ArrowRight");
        seen.byArrow = texts("#detail h2");
        press("e");
        press("n");
        seen.ofStores = texts("#detail h2");
        const paper = getComputedStyle(document.body).backgroundColor;
        press("t");
        seen.switchesTheme = paper !== getComputedStyle(document.body).backgroundColor;
        type("SERVED");
        press("Enter");
        seen.found = texts("h1, #detail h2");
        press("3");
        seen.summary = texts("main h2");
        seen.fetched = performance.getEntriesByType("resource").length + all("[src], [href^=http]").length;
        return seen;
    "##;
    let Some(seen) = visit(&sandbox, "#type=stats&member=buckets%5B%5D", steps) else { return };
    let expected = json!({
        "ranking": ["struct conn", "struct stats"],
        "linked": ["struct stats", "buckets[]"],
        "scale": 2,
        "rows": [0, 1, 2],
        "holes": ["2 bits unused", "2 bytes unused", "2 bytes unused", "4 bytes unused", "6 bytes unused", "4 bytes unused"],
        "colours": 4,
        "figures": ["of this type66.7%", "of all60.0%", "samples60", "loads60", "stores0", "mean latency250 cycles", "RAM100%"],
        "line": "for (; c; c = c->next) /* </script><b id=\"leak\"> */",
        "link": "#type=struct%20conn&member=next",
        "byArrow": ["fd"],
        "ofStores": ["requests"],
        "switchesTheme": true,
        "found": ["struct stats", "served"],
        "summary": ["Whose data it is", "Hottest members", "Binaries"],
        "fetched": 0,
    });
    for (key, expected) in expected.as_object().unwrap() {
        assert_eq!(&seen[key], expected, "{key}");
    }
}

#[test]
fn search_and_links_take_the_names_that_people_type() {
    let sandbox = Sandbox::default();
    let program = "#include <vector>
        namespace db { struct Link { long prev, next; };
                       template <class T> struct Page { T intKeyLeaf, leaf; Link link; }; }
        typedef db::Page<std::vector<int> *> MemPage;
        struct leaflet { long leaf; };
        __attribute__((noinline)) long walk(MemPage *p, leaflet *l) { return (long)p->intKeyLeaf + l->leaf; }
        int main(int, char **argv) { return walk((MemPage *)argv, (leaflet *)argv[0]); }";
    sandbox.write("app.cpp", program);
    sandbox.run("c++", &["-O2", "-g", "-no-pie", "app.cpp", "-o", "app"]);
    fixture::record(&sandbox, "app", "perf.data", &[(0, "walk", "intKeyLeaf", 9), (0, "walk", "leaf", 3)]);
    sandbox.text(&["html"]);
    let steps = r##"
        const opened = () => texts("[role=alert], h1, #detail h2").join(" ").replace(/(struct )?db::Page<.*?\*>/g, "Page");
        type("leaf");
        const seen = { listed: texts("#types a > .name") };
        press("ArrowDown");
        press("Enter");
        seen.second = opened();
        const names = ["MemPage", "db::Page", "Page<std::vector<int, std::allocator<int> >*>", "Page.leaf", "MemPage->link.next"];
        seen.searched = names.map((name) => (type(name), press("Enter"), opened()));
        seen.linked = names.map((name) => (follow("#type=leaflet"), follow(`#type=${encodeURIComponent(name)}`), opened()));
        seen.wrong = ["#type=leaflet&member=root", "#leaflet.root"].map((link) => (follow(link), opened()));
        return seen;
    "##;
    let Some(seen) = visit(&sandbox, "", steps) else { return };
    assert_eq!(seen["listed"], json!(["leaf", "leaf", "leaflet", "intKeyLeaf"]));
    assert_eq!(seen["second"], "Page leaf");
    assert_eq!(seen["searched"], json!(["Page", "Page", "Page", "Page leaf", "Page link.next"]));
    assert_eq!(seen["linked"], seen["searched"]);
    assert_eq!(seen["wrong"], json!(vec!["leaflet has no member root. leaflet"; 2]));
}

#[test]
fn the_page_can_be_read_and_used_at_any_width() {
    let sandbox = fixture::server();
    sandbox.text(&["html"]);
    let steps = r##"
        const main = all("main")[0];
        const seen = { width: innerWidth, scrollsByKey: document.activeElement === main };
        const pixels = (text) => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a;
        seen.isLegible = all("main svg text").every((text) => pixels(text) >= 8.25);
        seen.overflows = all("html, main, .frame, td:first-child").some((box) => box.scrollWidth > box.clientWidth);
        seen.namesFit = all("td a.name").every((name) => name.getClientRects().length === 1);
        const [row, entries] = [all("tr[data-member]").at(-1), history.length];
        row.scrollIntoView({ block: "end" });
        click(row);
        const [{ top, bottom }, view] = [row.getBoundingClientRect(), main.getBoundingClientRect()];
        seen.rowStays = top >= view.top && bottom <= view.bottom + 1;
        seen.newEntries = history.length - entries;
        return seen;
    "##;
    for width in [390, 720, 1280] {
        let Some(seen) = visit_at(width, &sandbox, "", steps) else { return };
        let expected = json!({
            "width": width, "scrollsByKey": true, "isLegible": true, "overflows": false, "namesFit": true,
            "rowStays": true, "newEntries": 1,
        });
        assert_eq!(seen, expected);
    }
}

#[test]
fn samples_of_another_event_and_those_without_a_type_are_accounted_for() {
    let sandbox = fixture::server();
    sandbox.text(&["html"]);
    let steps = r##"return texts("#detail > p").at(-1);"##;
    let Some(seen) = visit(&sandbox, "#conn.requests", steps) else { return };
    assert_eq!(seen, "It has 30 samples of mem-stores, and none of mem-loads.");

    fixture::record_lines_only(&sandbox);
    sandbox.text(&["html"]);
    let seen = visit(&sandbox, "#view=summary", r#"return texts(".card small")[0];"#).unwrap();
    assert_eq!(seen, "server.c:47 in poll_all (server)");
}

#[test]
fn names_and_source_lines_stay_text() {
    let sandbox = Sandbox::default();
    fixture::build(&sandbox, "names.cpp", "names", &[]);
    fixture::record(&sandbox, "names", "perf.data", &[(0, "total", "count", 9), (0, "total", "_M_start", 3)]);
    sandbox.text(&["html", "--title", "<i id=leak>"]);
    let steps = r##"
        press("n");
        return [texts("#types .name").join().replaceAll(" ", ""), texts("#detail td code")[0], all("#leak, img, int, pair").length];
    "##;
    let Some(seen) = visit(&sandbox, "", steps) else { return };
    assert_eq!(seen[0], "script<script<int>>,std::vector<std::pair<int,int>>");
    assert!(
        seen[1].as_str().unwrap().ends_with(r#"/* </script><!--<script><img id="leak" src="x"> */"#),
        "{seen}"
    );
    assert_eq!(seen[2], 0);
}

#[test]
fn sharing_findings_and_the_advised_layout_are_shown() {
    let sandbox = fixture::server();
    fixture::record_contention(&sandbox, "perf.data");
    sandbox.text(&["html"]);
    let advice = sandbox.json(&["advise"])["advice"][0].take();
    let steps = r##"
        const card = all(".card").find((card) => card.textContent.startsWith("False"));
        const seen = { finding: [...card.querySelectorAll("h2, td:first-child")].map((part) => part.textContent).sort() };
        press("1");
        press("e");
        press("n");
        seen.chosen = texts("#detail h2");
        seen.sides = all(".pair svg").map((side) => side.querySelectorAll(".chosen").length);
        seen.captions = texts(".pair p").map((caption) => parseInt(caption));
        seen.hotLines = texts(".pair p").map((caption) => Number(caption.match(/on ([\d.]+) cache/)[1]));
        seen.declaration = texts("details pre")[0];
        navigator.clipboard.writeText = (text) => (seen.copied = text);
        click(all("main button").find((button) => button.textContent === "Copy"));
        return seen;
    "##;
    let Some(seen) = visit(&sandbox, "#view=sharing", steps) else { return };
    assert_eq!(seen["finding"], json!(["False sharingstruct conn", "idle.period", "requests"]));
    assert_eq!((&seen["chosen"], &seen["sides"]), (&json!(["requests"]), &json!([1, 1])));
    assert_eq!(seen["captions"], json!([advice["size_before"], advice["size_after"]]));
    assert_eq!(seen["copied"], seen["declaration"]);
    for (side, key) in ["mean_hot_lines_before", "mean_hot_lines_after"].into_iter().enumerate() {
        assert!((seen["hotLines"][side].as_f64().unwrap() - advice[key].as_f64().unwrap()).abs() < 0.01);
    }
    let words = |text: &Value| text.as_str().unwrap().split_whitespace().collect::<String>();
    assert!(words(&seen["declaration"]).starts_with(&words(&advice["declaration"])), "{seen}");
}

#[test]
fn a_saved_profile_cannot_have_another_file_quoted() {
    let sandbox = fixture::server();
    sandbox.text(&["export"]);
    let other = sandbox.write("other.txt", "not for the page\n".repeat(200)).display().to_string();
    let mut saved: Value = serde_json::from_str(&sandbox.run("gzip", &["-dc", "profile.fieldprof"])).unwrap();
    for row in saved["profile"]["rows"].as_array_mut().unwrap() {
        row["source"] = json!({ "file": other, "line": 1 });
    }
    sandbox.write("altered", saved.to_string());
    assert!(sandbox.text(&["html", "-o", "-", "-i", "profile.fieldprof"]).contains("c = c->next"));
    assert!(!sandbox.text(&["html", "-o", "-", "-i", "altered"]).contains("not for the page"));
}

#[test]
fn source_text_can_be_left_out() {
    let sandbox = fixture::server();
    let quotes = |arguments: &[&str]| {
        sandbox.text(&[&["html", "-o", "-"], arguments].concat()).contains("c = c->next")
    };
    assert!(quotes(&[]));
    assert!(!quotes(&["--no-source"]));
}
