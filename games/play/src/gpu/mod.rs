//! Draws a picture with OpenGL: one call for each visible copy of a level's mesh, one for every player,
//! and one for the HUD.

mod program;

use miniquad::VertexFormat::{Float1, Float2, Float3, Float4};
use miniquad::{
    BlendFactor, BlendState, BlendValue, BufferId, BufferSource, BufferType, BufferUsage,
    Comparison, CullFace, Equation, FilterMode, MipmapFilterMode, PassAction, Pipeline,
    PipelineParams, RenderingBackend, TextureId, UniformsSource,
};
use myriad_game::Level;
use myriad_proto::Position;
use myriad_proto::glam::Vec3;
use noto_sans_mono_bitmap::get_raster;

use self::program::{Program, Uniforms};
use crate::camera::Camera;
use crate::hud::{FONT, GLYPH, GLYPHS};
use crate::picture::Picture;
use crate::terrain;

/// The most instances in one call. A longer list takes several.
const BATCH: usize = 16_384;
const BATCH_BYTES: usize = BATCH * size_of::<crate::figure::Cuboid>();

/// Vertices and their indices.
#[derive(Clone, Copy)]
struct Model {
    vertices: BufferId,
    indices: BufferId,
    count: i32,
}

struct Piece {
    model: Model,
    radius: f32,
    copies: Vec<Position>,
}

pub(crate) struct Gpu {
    gl: Box<dyn RenderingBackend>,
    sky: Pipeline,
    level: Pipeline,
    cuboids: Pipeline,
    quads: Pipeline,
    pieces: Vec<Piece>,
    square: Model,
    cube: Model,
    instances: BufferId,
    font: TextureId,
}

impl Model {
    fn new<V>(gl: &mut dyn RenderingBackend, vertices: &[V], indices: &[u32]) -> Self {
        let mut upload = |kind, data| gl.new_buffer(kind, BufferUsage::Immutable, data);
        Self {
            vertices: upload(BufferType::VertexBuffer, BufferSource::slice(vertices)),
            indices: upload(BufferType::IndexBuffer, BufferSource::slice(indices)),
            count: indices.len() as i32,
        }
    }

    /// Each vertex is a corner and its face's normal. Faces wind anticlockwise.
    fn cube(gl: &mut dyn RenderingBackend) -> Self {
        let normals = Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
        let vertices = Vec::from_iter(normals.flat_map(|normal| {
            let across = Vec3::new(normal.z, normal.x, normal.y);
            let along = normal.cross(across);
            let corners = [
                -across - along,
                across - along,
                across + along,
                along - across,
            ];
            corners.map(|corner| [normal + corner, normal])
        }));
        let indices = (0..6).flat_map(|face| SQUARE.map(|corner| 4 * face + corner));
        Self::new(gl, &vertices, &Vec::from_iter(indices))
    }
}

const SQUARE: [u32; 6] = [0, 1, 2, 0, 2, 3];

/// The glyphs, each below the one before.
fn font(gl: &mut dyn RenderingBackend) -> TextureId {
    let area = GLYPH.element_product() as usize;
    let coverage = (0..GLYPHS).flat_map(|code| match get_raster(code.into(), FONT.0, FONT.1) {
        Some(glyph) if code > 0 => glyph.pixels().to_vec(),
        _ => vec![u8::MAX; area],
    });
    let pixels = Vec::from_iter(coverage.flat_map(|alpha| [alpha; 4]));
    let height = GLYPH.y as u16 * u16::from(GLYPHS);
    let texture = gl.new_texture_from_rgba8(GLYPH.x as u16, height, &pixels);
    gl.texture_set_filter(texture, FilterMode::Nearest, MipmapFilterMode::None);
    texture
}

const SKY: Program = Program {
    source: include_str!("sky.glsl"),
    each_vertex: &[("corner", Float2)],
    each_instance: &[],
};
const LEVEL: Program = Program {
    source: include_str!("level.glsl"),
    each_vertex: &[("vertex", Float4)],
    each_instance: &[],
};
const CUBOIDS: Program = Program {
    source: include_str!("cuboids.glsl"),
    each_vertex: &[("corner", Float3), ("face", Float3)],
    each_instance: &[
        ("centre", Float3),
        ("half_x", Float3),
        ("half_y", Float3),
        ("half_z", Float3),
        ("paint", Float4),
    ],
};
const QUADS: Program = Program {
    source: include_str!("quads.glsl"),
    each_vertex: &[("corner", Float2)],
    each_instance: &[("place", Float4), ("paint", Float4), ("glyph", Float1)],
};

impl Gpu {
    pub(crate) fn new(level: &Level) -> anyhow::Result<Self> {
        let mut backend = miniquad::window::new_rendering_backend();
        let gl = backend.as_mut();
        let flat = PipelineParams::default();
        let solid = PipelineParams {
            depth_test: Comparison::LessOrEqual,
            depth_write: true,
            ..flat
        };
        let closed = PipelineParams {
            cull_face: CullFace::Back,
            ..solid
        };
        let alpha = BlendValue::SourceAlpha;
        let (over, under) = (BlendFactor::Value(alpha), BlendFactor::OneMinusValue(alpha));
        let blended = PipelineParams {
            color_blend: Some(BlendState::new(Equation::Add, over, under)),
            alpha_blend: Some(BlendState::new(
                Equation::Add,
                BlendFactor::Zero,
                BlendFactor::One,
            )),
            ..flat
        };
        let pieces = Vec::from_iter(terrain::pieces(level).map(|piece| Piece {
            model: Model::new(gl, &piece.vertices, piece.triangles.as_flattened()),
            radius: piece.radius,
            copies: piece.copies,
        }));
        let room = BufferSource::empty::<u8>(BATCH_BYTES);
        Ok(Self {
            sky: SKY.link(gl, flat)?,
            level: LEVEL.link(gl, solid)?,
            cuboids: CUBOIDS.link(gl, closed)?,
            quads: QUADS.link(gl, blended)?,
            pieces,
            square: Model::new(gl, &[[0f32, 0.], [1., 0.], [1., 1.], [0., 1.]], &SQUARE),
            cube: Model::cube(gl),
            instances: gl.new_buffer(BufferType::VertexBuffer, BufferUsage::Stream, room),
            font: font(gl),
            gl: backend,
        })
    }

    pub(crate) fn draw(&mut self, camera: &Camera, picture: &Picture) {
        let uniforms = Uniforms::new(camera);
        self.gl.begin_default_pass(PassAction::default());
        self.gl.apply_pipeline(&self.sky);
        self.call(self.square, &uniforms, 1);
        self.draw_level(camera, uniforms);
        self.draw_each(self.cuboids, self.cube, &uniforms, &picture.world);
        self.gl.clear(None, Some(1.0), None);
        self.draw_each(self.cuboids, self.cube, &uniforms, &picture.rifle);
        self.draw_each(self.quads, self.square, &uniforms, &picture.hud);
        self.gl.end_render_pass();
        self.gl.commit_frame();
    }

    fn draw_level(&mut self, camera: &Camera, uniforms: Uniforms) {
        let mut visible = Vec::new();
        for piece in &self.pieces {
            let centres = piece.copies.iter().map(|at| at.relative_to(camera.eye));
            let seen = centres.filter(|&centre| camera.sees(centre, piece.radius));
            visible.extend(seen.map(|centre| (centre, piece.model)));
        }
        // Nearest first, so that what is hidden is not shaded.
        visible.sort_by(|(a, _), (b, _)| a.length_squared().total_cmp(&b.length_squared()));
        self.gl.apply_pipeline(&self.level);
        for (origin, model) in visible {
            self.call(model, &Uniforms { origin, ..uniforms }, 1);
        }
    }

    fn draw_each<T>(&mut self, pipeline: Pipeline, model: Model, uniforms: &Uniforms, all: &[T]) {
        self.gl.apply_pipeline(&pipeline);
        for batch in all.chunks(BATCH_BYTES / size_of::<T>()) {
            self.gl
                .buffer_update(self.instances, BufferSource::slice(batch));
            self.call(model, uniforms, batch.len());
        }
    }

    fn call(&mut self, model: Model, uniforms: &Uniforms, instances: usize) {
        let buffers = [model.vertices, self.instances];
        self.gl
            .apply_bindings_from_slice(&buffers, model.indices, &[self.font]);
        self.gl.apply_uniforms(UniformsSource::table(uniforms));
        self.gl.draw(0, model.count, instances as i32);
    }
}
