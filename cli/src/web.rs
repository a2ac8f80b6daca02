//! The files of `web/`, built into the program.

pub(crate) struct File {
    /// Below `web/`.
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(File {
            path: concat!($folder, "/", $name),
            text: include_str!(concat!("../web/", $folder, "/", $name)),
        }),*]
    };
}

/// What both pages use.
pub(crate) const SHARED: &[File] = files!("shared": "theme.css", "dom.js", "format.js", "plot.js");

pub(crate) const CONSOLE: &[File] = files!(
    "console": "index.html", "icon.svg", "console.css", "api.js", "camera.js", "cells.js", "crowd.js",
    "dots.js", "gestures.js", "inspector.js", "main.js", "map.js", "names.js", "plots.js", "servers.js",
    "terrain.js"
);

/// Each script comes after those that it imports.
pub(crate) const REPORT: &[File] =
    files!("report": "report.css", "charts.js", "tables.js", "main.js");

impl File {
    pub(crate) fn media_type(&self) -> &'static str {
        match self.path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        }
    }
}
