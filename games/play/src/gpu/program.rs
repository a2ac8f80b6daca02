//! Shader programs. Each file holds both stages, and all share one prelude and one set of uniforms.

use anyhow::anyhow;
use miniquad::{
    BufferLayout, Pipeline, PipelineParams, RenderingBackend, ShaderMeta, ShaderSource,
    UniformBlockLayout, UniformDesc, UniformType, VertexAttribute, VertexFormat, VertexStep,
};
use myriad_proto::glam::{Vec2, Vec3};

use crate::camera::{Camera, FAR_METRES};
use crate::hud::GLYPHS;

/// The level's pattern repeats over this distance.
const PATTERN_MM: i32 = 64_000;

/// In the order of [`UNIFORMS`]. The prelude says what each is.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Uniforms {
    pub(super) matrix: [f32; 16],
    pub(super) origin: Vec3,
    pub(super) pattern: Vec3,
    pub(super) rays: [Vec3; 3],
    pub(super) screen: Vec2,
}

const UNIFORMS: [(&str, UniformType); 7] = [
    ("matrix", UniformType::Mat4),
    ("origin", UniformType::Float3),
    ("pattern", UniformType::Float3),
    ("ahead", UniformType::Float3),
    ("up", UniformType::Float3),
    ("right", UniformType::Float3),
    ("screen", UniformType::Float2),
];

impl Uniforms {
    pub(super) fn new(camera: &Camera) -> Self {
        let Camera {
            eye,
            axes,
            spread,
            screen,
        } = *camera;
        let within = |mm: i32| mm.rem_euclid(PATTERN_MM) as f32 / 1000.0;
        Self {
            matrix: camera.matrix().to_cols_array(),
            origin: Vec3::ZERO,
            pattern: [eye.x, eye.y, eye.z].map(within).into(),
            rays: [axes.x_axis, axes.y_axis * spread.y, axes.z_axis * spread.x],
            screen,
        }
    }
}

type Attributes = &'static [(&'static str, VertexFormat)];

pub(super) struct Program {
    pub(super) source: &'static str,
    pub(super) each_vertex: Attributes,
    pub(super) each_instance: Attributes,
}

impl Program {
    pub(super) fn link(
        &self,
        gl: &mut dyn RenderingBackend,
        params: PipelineParams,
    ) -> anyhow::Result<Pipeline> {
        let [vertex, fragment] =
            &["#define VERTEX\n#define PASSED out", "#define PASSED in"].map(|stage| {
                let constants = format!("#define FAR {FAR_METRES:.1}\n#define GLYPHS {GLYPHS}.0");
                let prelude = include_str!("prelude.glsl");
                ["#version 150", stage, &constants, prelude, self.source].join("\n")
            });
        let uniforms = UNIFORMS
            .map(|(name, kind)| UniformDesc::new(name, kind))
            .into();
        let meta = ShaderMeta {
            uniforms: UniformBlockLayout { uniforms },
            images: vec!["font".into()],
        };
        let shader = gl.new_shader(ShaderSource::Glsl { vertex, fragment }, meta);
        let shader = shader.map_err(|error| anyhow!("it needs OpenGL 3.3 or later: {error}"))?;

        let layouts =
            [VertexStep::PerVertex, VertexStep::PerInstance].map(|step_func| BufferLayout {
                step_func,
                ..BufferLayout::default()
            });
        let buffers = [self.each_vertex, self.each_instance]
            .into_iter()
            .enumerate();
        let attributes = Vec::from_iter(buffers.flat_map(|(buffer, list)| {
            (list.iter())
                .map(move |&(name, format)| VertexAttribute::with_buffer(name, format, buffer))
        }));
        Ok(gl.new_pipeline(&layouts, &attributes, shader, params))
    }
}
