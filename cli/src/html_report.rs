//! The `--html` flag: a load test's report as one page that needs no other file.

use std::path::PathBuf;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use myriad_loadtest::live::LiveReport;
use ring::digest::{SHA256, digest};

use crate::failure::Failure;
use crate::report_file::check_writable;
use crate::web;

/// Where a load test's page goes, if anywhere.
#[derive(clap::Args, Debug)]
pub(crate) struct HtmlReport {
    /// Write the report to this file, as a web page with plots.
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,
}

impl HtmlReport {
    /// Fails before a long run, rather than after it, if the file cannot be written.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.html.as_deref().map_or(Ok(()), check_writable)
    }

    /// Writes the page, if one was asked for.
    pub(crate) fn write(&self, report: &LiveReport) -> Result<(), Failure> {
        if let Some(path) = &self.html {
            std::fs::write(path, page(report)?)
                .with_context(|| format!("cannot write the report to {}", path.display()))?;
        }
        Ok(())
    }
}

/// The page's files of one kind as one text, in which modules have no need to import each other.
fn joined(extension: &str) -> String {
    let files = web::SHARED.iter().chain(web::REPORT);
    let files = files.filter(|file| file.path.ends_with(extension));
    let lines = files.flat_map(|file| file.text.lines());
    Vec::from_iter(lines.filter(|line| !line.starts_with("import "))).join("\n")
}

fn page(report: &LiveReport) -> serde_json::Result<String> {
    let (style, script) = (joined(".css"), joined(".js"));
    let [style_hash, script_hash] =
        [&style, &script].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    // Only a `<` could end the element early, and JSON has those only inside strings.
    let data = serde_json::to_string(report)?.replace('<', "\\u003c");
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Myriad load test</title>
<style>{style}</style>
<body>
<noscript>The report needs JavaScript.</noscript>
<script id="report" type="application/json">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_cannot_end_the_element_that_holds_the_report() {
        let cause = "</script><!--<script>alert(1)</script>";
        let page = page(&LiveReport::not_run(3, cause.into())).unwrap();
        let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
        let (data, _) = data.split_once('<').unwrap();
        let report: serde_json::Value = serde_json::from_str(data).unwrap();
        assert_eq!(report["objectives_missed"][0], cause);
    }
}
