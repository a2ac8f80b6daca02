//! The node tree: which meshes stand where, and how many times.

use glam::{DAffine3, DMat4, DQuat, DVec4};
use serde::Deserialize;

use super::accessor::Elements;
use super::buffers::Buffers;
use super::document::{Document, item};
use crate::level::LoadFault;
use crate::level::load::error::malformed;

const NO_ROTATION: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    children: Vec<usize>,
    mesh: Option<usize>,
    matrix: Option<[f64; 16]>,
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
    extensions: NodeExtensions,
}

#[derive(Default, Deserialize)]
struct NodeExtensions {
    #[serde(rename = "EXT_mesh_gpu_instancing")]
    instancing: Option<Instancing>,
}

#[derive(Deserialize)]
struct Instancing {
    attributes: InstanceAccessors,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct InstanceAccessors {
    translation: Option<usize>,
    rotation: Option<usize>,
    scale: Option<usize>,
}

/// One node's use of a mesh.
pub(super) struct Placement {
    /// A valid index into the document's meshes.
    pub mesh: usize,
    /// One, unless the node is instanced.
    pub copies: usize,
    node: usize,
    to_scene: DAffine3,
    instances: InstanceAccessors,
}

/// Every use of a mesh in the default scene, else in the first, else in the whole document.
pub(super) fn placements(document: &Document) -> Result<Vec<Placement>, LoadFault> {
    let whole_document = document.scenes.is_empty();
    let roots = if whole_document {
        parentless(&document.nodes)
    } else {
        let scene = item(&document.scenes, "scene", document.scene.unwrap_or(0))?;
        scene.nodes.clone()
    };
    let mut placements = Vec::new();
    let mut reached = vec![false; document.nodes.len()];
    let mut pending: Vec<_> = roots
        .iter()
        .map(|&root| (root, DAffine3::IDENTITY))
        .collect();
    while let Some((index, parent)) = pending.pop() {
        let node = item(&document.nodes, "node", index)?;
        if std::mem::replace(&mut reached[index], true) {
            return Err(malformed!(
                "node {index} is reached twice: the scene has a cycle, or the node has two parents"
            ));
        }
        let to_scene = parent * node.to_parent(index)?;
        pending.extend(node.children.iter().map(|&child| (child, to_scene)));
        if let Some(mesh) = node.mesh {
            item(&document.meshes, "mesh", mesh)?;
            let instancing = node.extensions.instancing.as_ref();
            let instances = instancing.map(|i| i.attributes).unwrap_or_default();
            placements.push(Placement {
                mesh,
                copies: instances.count(index, document)?,
                node: index,
                to_scene,
                instances,
            });
        }
    }
    match reached.iter().position(|&reached| !reached) {
        Some(index) if whole_document => {
            Err(malformed!("node {index} hangs from a cycle of nodes"))
        }
        _ => Ok(placements),
    }
}

fn parentless(nodes: &[Node]) -> Vec<usize> {
    let mut has_parent = vec![false; nodes.len()];
    for &child in nodes.iter().flat_map(|node| &node.children) {
        if let Some(has_parent) = has_parent.get_mut(child) {
            *has_parent = true;
        }
    }
    (0..nodes.len()).filter(|&at| !has_parent[at]).collect()
}

impl Node {
    fn to_parent(&self, index: usize) -> Result<DAffine3, LoadFault> {
        match &self.matrix {
            Some(matrix) => Ok(DAffine3::from_mat4(DMat4::from_cols_array(matrix))),
            None => compose(index, self.translation, self.rotation, self.scale),
        }
    }
}

/// Rotations are normalised, because files round them and instances may quantise them.
fn compose(
    node: usize,
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
) -> Result<DAffine3, LoadFault> {
    let rotation = DVec4::from(rotation.unwrap_or(NO_ROTATION));
    let unit = rotation.try_normalize().ok_or_else(|| {
        malformed!("node {node} has the rotation {rotation}, which is no quaternion")
    })?;
    Ok(DAffine3::from_scale_rotation_translation(
        scale.unwrap_or([1.0; 3]).into(),
        DQuat::from_vec4(unit),
        translation.unwrap_or_default().into(),
    ))
}

impl InstanceAccessors {
    fn count(self, node: usize, document: &Document) -> Result<usize, LoadFault> {
        let mut agreed = None;
        for accessor in [self.translation, self.rotation, self.scale]
            .into_iter()
            .flatten()
        {
            let count = item(&document.accessors, "accessor", accessor)?.count;
            if *agreed.get_or_insert(count) != count {
                return Err(malformed!(
                    "node {node}'s instance attributes differ in length"
                ));
            }
        }
        Ok(agreed.unwrap_or(1))
    }
}

impl Placement {
    /// The way from the mesh's space to the scene's, for each copy.
    pub(super) fn transforms<'a>(
        &'a self,
        document: &'a Document,
        buffers: &'a Buffers,
    ) -> Result<impl Iterator<Item = Result<DAffine3, LoadFault>> + 'a, LoadFault> {
        let vectors = |accessor| Elements::<3>::open(accessor, document, buffers);
        let quaternions = |accessor| Elements::<4>::open(accessor, document, buffers);
        let translations = self.instances.translation.map(vectors).transpose()?;
        let rotations = self.instances.rotation.map(quaternions).transpose()?;
        let scales = self.instances.scale.map(vectors).transpose()?;
        Ok((0..self.copies).map(move |copy| {
            let instance = compose(
                self.node,
                translations.as_ref().map(|all| all.get(copy)),
                rotations.as_ref().map(|all| all.get(copy)),
                scales.as_ref().map(|all| all.get(copy)),
            )?;
            Ok(self.to_scene * instance)
        }))
    }
}
