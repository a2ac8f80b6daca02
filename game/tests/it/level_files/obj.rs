//! Wavefront OBJ, as exporters and people write it.

use super::{area, assert_refused, assert_triangles, load};

/// Three unit squares. A fan from its first corner would cover the fourth too.
pub(super) const L_SHAPE: &str =
    "v 2 0 1\nv 1 0 1\nv 1 0 2\nv 0 0 2\nv 0 0 0\nv 2 0 0\nf 1 2 3 4 5 6\n";

const VERTICES: &str = "v 0 0 0\nv 1 0 0\nv 0 0 2\n";

#[test]
fn every_spelling_of_one_triangle_gives_that_triangle() {
    let plain = format!("{VERTICES}f 1 2 3\n");
    let utf16 = format!("\u{feff}{plain}");
    let spellings: [Vec<u8>; _] = [
        plain.trim().into(),
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        plain.replace(' ', " \t").into(),
        plain.replace(' ', " \\\r\n  ").into(),
        plain.replace('\n', " # note\n\n  ").into(),
        format!("\u{feff}{plain}").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"o Fa\xe7ade\nmtllib gone.mtl\n", plain.as_bytes()].concat(),
        format!("# from C:\\maps\\\nusemtl C:\\maps\\\n{plain}").into(),
        format!("{VERTICES}vt 0 0\nvn 0 1 0\nf 1/1 2//1 3/9/9\nl 1 2\np 1\nf 1 2\n").into(),
        format!("v 9 9 9\n{VERTICES}f -3 -2 -1\nv 8 8 8\n").into(),
        format!("f 1 2 3\n{VERTICES}").into(),
        format!("{VERTICES}fo 1 2 3\n\x1a").into(),
        plain.replace(' ', "\u{a0}").into(),
        "v 0 0 \u{2212}0,0\nv 1,000 0 0\nv 0 0 0,2e1\nf 1 2 3\n".into(),
        "v -0 .0 0. 1\nv +1 0 0 0.5 0.5 0.5\nv 0 0 20E-1\nf 1 2 3\n".into(),
    ];
    for text in spellings {
        let mesh = load("a.obj", &text).unwrap_or_else(|e| panic!("{}: {e}", text.escape_ascii()));
        assert_triangles(&mesh, &[[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 0.0, 2.0]]]);
    }
}

#[test]
fn a_concave_polygon_is_covered_exactly_from_any_corner_in_any_plane() {
    let mut outline = [[2, 1], [1, 1], [1, 2], [0, 2], [0, 0], [2, 0]];
    for turn in 0..12 {
        outline.rotate_left(1);
        if turn == 6 {
            outline.reverse();
        }
        for plane in 0..3 {
            let vertices = outline.map(|[u, v]| {
                let mut point = [u, v, 7];
                point.rotate_left(plane);
                format!("v {} {} {}\n", point[0], point[1], point[2])
            });
            let mesh = load("a.obj", vertices.concat() + "f 1 2 3 4 5 6\n").unwrap();
            assert_eq!(area(&mesh), 3.0, "{vertices:?}");
        }
    }
}

#[test]
fn a_bent_quad_folds_along_its_first_diagonal_and_a_dart_along_its_inner_one() {
    let [a, b, c, d] = [[0.0; 3], [2.0, 0.0, 0.0], [2.0, 1.0, 2.0], [0.0, 0.0, 2.0]];
    let bent = load("a.obj", "v 0 0 0\nv 2 0 0\nv 2 1 2\nv 0 0 2\nf 1 2 3 4\n").unwrap();
    assert_triangles(&bent, &[[a, b, c], [a, c, d]]);
    let dart = load("a.obj", "v 4 0 0\nv 1 0 1\nv 0 0 4\nv 0 0 0\nf 1 2 3 4\n").unwrap();
    assert_eq!(area(&dart), 4.0);
}

#[test]
fn a_bad_statement_is_refused_with_its_line_and_value() {
    for (statement, cause) in [
        ("v 1 2\n", "line 4: a vertex needs three"),
        ("v 1,234.5 2 3\n", "line 4: `1,234.5`"),
        ("v nan 2 3\n", "line 4: `nan`"),
        ("v 1e999 2 3\n", "line 4: `1e999`"),
        ("f 0 1 2\n", "line 4: `0`"),
        ("f 1 2 -4\n", "line 4: `-4`"),
        ("f 1 2 99999999999\n", "line 4: `99999999999`"),
        ("f 1 \\\n2 3\nf 1 2 4\n", "line 6: a face uses vertex 4"),
        ("f 1 2 3\nf 1 2", "line 5: the file is truncated"),
        ("surf 0 1 0 1 1 2 3\n", "line 4: free-form"),
        ("l 1 2 3\n", "no triangles"),
        ("\0\0\0", "binary data"),
    ] {
        assert_refused("a.obj", format!("{VERTICES}{statement}"), cause);
    }
}
