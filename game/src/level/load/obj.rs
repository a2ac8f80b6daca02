//! Wavefront OBJ: its `v` and `f` statements.
//!
//! tobj is not used because it joins no continued lines, fans concave polygons, and reports errors
//! without their line.

use std::borrow::Cow;
use std::ops::Range;

use glam::DVec3;

use super::error::{malformed, unsupported};
use super::{Geometry, LoadFault, polygon};
use crate::level::Mesh;

/// The most corners in one face. Cutting a concave face can take time quadratic in this.
const MAX_FACE_CORNERS: usize = 1 << 16;

/// A face waits for the end of the file, because it may name vertices that come after it.
struct Face {
    line: usize,
    corners: Range<usize>,
}

#[derive(Default)]
struct Parser {
    vertices: Vec<DVec3>,
    corners: Vec<u32>,
    faces: Vec<Face>,
    triangles: u64,
}

pub(super) fn read(bytes: &[u8]) -> Result<Geometry, LoadFault> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(malformed!("it holds binary data, not Wavefront OBJ text"));
    }
    let mut parser = Parser::default();
    let mut lines = text
        .split('\n')
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| line.split_once('#').map_or(line, |(code, _)| code).trim())
        .zip(1..)
        .peekable();
    while let Some((text, line)) = lines.next() {
        let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match keyword {
            "v" => parser.vertex(line, &continued(rest, &mut lines))?,
            "f" | "fo" => {
                let corners = parser.face(line, &continued(rest, &mut lines))?;
                // Some exporters write a loose edge as a face, but then they finish the line.
                if corners < 3 && lines.peek().is_none() {
                    return Err(malformed!("line {line}: the file is truncated in a face"));
                }
            }
            "surf" => {
                return Err(unsupported!(
                    "line {line}: free-form surfaces (`surf`) are not read; export polygons"
                ));
            }
            _ => {}
        }
    }
    parser.finish()
}

/// `first`, joined with the lines that its trailing backslash draws in.
///
/// Only vertices and faces are joined: elsewhere a trailing backslash may end a Windows path.
fn continued<'a>(
    first: &'a str,
    lines: &mut impl Iterator<Item = (&'a str, usize)>,
) -> Cow<'a, str> {
    let mut statement = Cow::Borrowed(first);
    while statement.ends_with('\\') {
        let joined = statement.to_mut();
        joined.pop();
        joined.push(' ');
        joined.extend(lines.next().map(|(next, _)| next));
    }
    statement
}

impl Parser {
    /// Numbers after the third are a weight or a colour.
    fn vertex(&mut self, line: usize, arguments: &str) -> Result<(), LoadFault> {
        let mut words = arguments.split_whitespace();
        let mut coordinate = || {
            let word = words
                .next()
                .ok_or_else(|| malformed!("line {line}: a vertex needs three coordinates"))?;
            // Exporters that format numbers in their user's locale write `−1,5`.
            let local = |_| word.replace(',', ".").replace('\u{2212}', "-").parse();
            let number = word.parse().or_else(local).ok();
            let number = number.filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| malformed!("line {line}: `{word:.40}` is not a finite number"))
        };
        let vertex = DVec3::new(coordinate()?, coordinate()?, coordinate()?);
        self.vertices.push(vertex);
        Ok(Mesh::check_size(self.vertices.len() as u64, 0)?)
    }

    /// Returns how many corners the face has.
    fn face(&mut self, line: usize, arguments: &str) -> Result<usize, LoadFault> {
        let start = self.corners.len();
        for word in arguments.split_whitespace() {
            let corner = self.corner(word).ok_or_else(|| {
                malformed!(
                    "line {line}: `{word:.40}` names no vertex; they count from 1, or back from \
                     -1, and {} come before this line",
                    self.vertices.len()
                )
            })?;
            self.corners.push(corner);
        }
        let corners = start..self.corners.len();
        let count = corners.len();
        if count > MAX_FACE_CORNERS {
            return Err(unsupported!(
                "line {line}: a face's {count} corners exceed the limit of {MAX_FACE_CORNERS}; \
                 export triangles"
            ));
        }
        self.faces.push(Face { line, corners });
        self.triangles += count.saturating_sub(2) as u64;
        Mesh::check_size(0, self.triangles)?;
        Ok(count)
    }

    /// The vertex, counted from zero, that a corner such as `7/2/5` or `-1` names.
    fn corner(&self, word: &str) -> Option<u32> {
        let number: i64 = word.split('/').next()?.parse().ok()?;
        let index = if number < 0 {
            self.vertices.len() as i64 + number
        } else {
            number - 1
        };
        index.try_into().ok()
    }

    fn finish(self) -> Result<Geometry, LoadFault> {
        let vertices = self.vertices;
        if self.triangles == 0 {
            return Err(malformed!(
                "it holds no triangles: there are {} OBJ vertices (`v`) and no faces (`f`) of \
                 three corners or more",
                vertices.len()
            ));
        }
        let mut triangles = Vec::with_capacity(self.triangles as usize);
        for Face { line, corners } in self.faces {
            let corners = &self.corners[corners];
            if let Some(&missing) = corners.iter().find(|&&at| at as usize >= vertices.len()) {
                return Err(malformed!(
                    "line {line}: a face uses vertex {}, but the file has only {}",
                    u64::from(missing) + 1,
                    vertices.len()
                ));
            }
            polygon::triangulate(corners, &vertices, &mut triangles);
        }
        Ok(Geometry {
            vertices,
            triangles,
        })
    }
}
