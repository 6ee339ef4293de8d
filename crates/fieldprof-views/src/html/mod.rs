//! The profile as one page that needs nothing else.

mod advice;
mod data;
mod figures;
mod heap;
mod members;
mod owners;
mod parts;
mod remedies;
mod sharing;

use anyhow::Result;
use fieldprof_advice::{Advised, Watch};

use crate::Loaded;
use crate::picture::palette;
use crate::sources::Sources;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/parts.js"),
    include_str!("page/search.js"),
    include_str!("page/ranking.js"),
    include_str!("page/picture.js"),
    include_str!("page/type.js"),
    include_str!("page/heap.js"),
    include_str!("page/overview.js"),
    include_str!("page/app.js"),
);

/// Without `sources`, no source line is quoted.
pub fn render(
    loaded: &Loaded,
    advised: &Advised,
    watch: &Watch,
    title: Option<String>,
    sources: Option<&mut Sources>,
) -> Result<String> {
    let page =
        data::Page::new(loaded, advised, sharing::Sharing::new(&loaded.profile, watch), title, sources)?;
    let frame = PAGE.replace("@STYLE@", &(palette::for_page() + STYLE)).replace("@SCRIPT@", SCRIPT);
    Ok(frame.replacen("@PROFILE@", &inert(&serde_json::to_string(&page)?), 1))
}

/// JSON that cannot end its `<script>` element, or change how the rest of the page is parsed.
fn inert(json: &str) -> String {
    json.replace("</", r"<\/").replace("<!", r"\u003c!").replace("<s", r"\u003cs").replace("<S", r"\u003cS")
}

#[cfg(test)]
mod tests {
    #[test]
    fn embedded_json_keeps_its_meaning_and_has_no_tag_that_matters() {
        let text = r"<!--<script></SCRIPT><ScRiPt>\</script>";
        let json = super::inert(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        assert!(["</", "<!", "<script"].iter().all(|tag| !json.to_lowercase().contains(tag)), "{json}");
    }
}
