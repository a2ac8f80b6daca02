//! Cutting a polygon, which may be concave or bent, into triangles.

use glam::DVec3;

/// The triangles that fan out from the first of `corners`.
pub(super) fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> + '_ {
    (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]])
}

/// Appends triangles that cover the polygon. Its `corners` must all index `vertices`.
pub(super) fn triangulate(corners: &[u32], vertices: &[DVec3], triangles: &mut Vec<[u32; 3]>) {
    let point = |corner: u32| vertices[corner as usize] - vertices[corners[0] as usize];
    let facings = || fan(corners).map(|[_, b, c]| point(b).cross(point(c)));
    let normal: DVec3 = facings().sum();

    // Modelling tools show a bent quad as a fan, so the fan is kept unless it folds over itself.
    if !normal.is_finite() || facings().all(|facing| facing.dot(normal) >= 0.0) {
        triangles.extend(fan(corners));
        return;
    }
    let dropped = normal.abs().max_position();
    let outline = corners.iter().map(|&corner| {
        let point = point(corner);
        [point[(dropped + 1) % 3], point[(dropped + 2) % 3]]
    });
    let mut ears: Vec<u32> = Vec::new();
    earcut::Earcut::new().earcut(outline, &[], &mut ears);
    let (ears, _) = ears.as_chunks::<3>();
    triangles.extend(ears.iter().map(|ear| ear.map(|at| corners[at as usize])));
}
