//! Typed arrays over buffer views: strided, quantised or sparse.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::buffers::Buffers;
use super::document::{Document, item};
use crate::level::LoadFault;
use crate::level::load::error::malformed;

/// The most elements in an accessor with no buffer view, whose count no bytes bear out.
const MAX_IMPLICIT_ELEMENTS: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Accessor {
    pub buffer_view: Option<usize>,
    #[serde(default)]
    byte_offset: usize,
    component_type: u32,
    #[serde(default)]
    normalized: bool,
    pub count: usize,
    #[serde(rename = "type")]
    shape: String,
    sparse: Option<Sparse>,
}

#[derive(Deserialize)]
struct Sparse {
    count: usize,
    indices: SparseArray,
    values: SparseArray,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SparseArray {
    buffer_view: usize,
    #[serde(default)]
    byte_offset: usize,
    /// Given for indices. Values have the accessor's own.
    component_type: Option<u32>,
}

#[derive(Clone, Copy)]
enum Component {
    I8,
    U8,
    I16,
    U16,
    U32,
    F32,
}

impl Component {
    fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            5120 => Self::I8,
            5121 => Self::U8,
            5122 => Self::I16,
            5123 => Self::U16,
            5125 => Self::U32,
            5126 => Self::F32,
            _ => return None,
        })
    }

    fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    fn read(self, b: &[u8]) -> f64 {
        match self {
            Self::I8 => b[0].cast_signed().into(),
            Self::U8 => b[0].into(),
            Self::I16 => i16::from_le_bytes([b[0], b[1]]).into(),
            Self::U16 => u16::from_le_bytes([b[0], b[1]]).into(),
            Self::U32 => u32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
            Self::F32 => f32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
        }
    }
}

impl Accessor {
    /// What a stored number stands for: itself, or a fraction of its type's range if normalised.
    pub(super) fn scaled(&self, stored: f64) -> f64 {
        let full: f64 = match Component::from_code(self.component_type) {
            _ if !self.normalized => return stored,
            Some(Component::I8) => i8::MAX.into(),
            Some(Component::U8) => u8::MAX.into(),
            Some(Component::I16) => i16::MAX.into(),
            Some(Component::U16) => u16::MAX.into(),
            _ => return stored,
        };
        (stored / full).max(-1.0)
    }
}

/// Elements of `N` components, all known to lie inside `bytes`.
struct Strided<'a, const N: usize> {
    bytes: &'a [u8],
    stride: usize,
    component: Component,
}

impl<'a, const N: usize> Strided<'a, N> {
    fn new(
        view: &'a [u8],
        offset: usize,
        stride: Option<usize>,
        component_type: u32,
        count: usize,
    ) -> Result<Self, String> {
        let component = Component::from_code(component_type)
            .ok_or_else(|| format!("has the unknown component type {component_type}"))?;
        let element = N * component.bytes();
        let stride = stride.filter(|&stride| stride != 0).unwrap_or(element);
        if stride < element {
            return Err(format!(
                "has {element}-byte elements at a stride of {stride}"
            ));
        }
        let length = count.checked_sub(1).map_or(0, |last| {
            last.saturating_mul(stride).saturating_add(element)
        });
        let bytes = view
            .get(offset..offset.saturating_add(length))
            .ok_or_else(|| {
                let bytes = view.len();
                format!("declares {count} elements, which run past its buffer view's {bytes} bytes")
            })?;
        Ok(Self {
            bytes,
            stride,
            component,
        })
    }

    fn get(&self, index: usize) -> [f64; N] {
        let element = &self.bytes[index * self.stride..];
        std::array::from_fn(|at| self.component.read(&element[at * self.component.bytes()..]))
    }
}

/// An accessor whose elements have `N` components, checked and ready to read in any order.
pub(super) struct Elements<'a, const N: usize> {
    accessor: &'a Accessor,
    dense: Option<Strided<'a, N>>,
    replaced: BTreeMap<usize, [f64; N]>,
}

impl<'a, const N: usize> Elements<'a, N> {
    pub(super) fn open(
        index: usize,
        document: &'a Document,
        buffers: &'a Buffers,
    ) -> Result<Self, LoadFault> {
        let accessor = item(&document.accessors, "accessor", index)?;
        let invalid = |cause: String| malformed!("accessor {index} {cause}");
        let (shape, expected) = (&accessor.shape, ["SCALAR", "VEC2", "VEC3", "VEC4"][N - 1]);
        if shape != expected {
            return Err(invalid(format!(
                "is {shape:.20} where {expected} is needed"
            )));
        }
        let (count, component_type) = (accessor.count, accessor.component_type);
        let dense = match accessor.buffer_view {
            Some(view) => {
                let bytes = buffers.view(view)?;
                let stride = document.buffer_views[view].byte_stride;
                let dense =
                    Strided::new(bytes, accessor.byte_offset, stride, component_type, count);
                Some(dense.map_err(invalid)?)
            }
            None if count <= MAX_IMPLICIT_ELEMENTS => None,
            None => {
                return Err(invalid(format!(
                    "declares {count} elements with no buffer view; the limit is \
                     {MAX_IMPLICIT_ELEMENTS}"
                )));
            }
        };
        let replaced = match &accessor.sparse {
            Some(sparse) => {
                let indices = buffers.view(sparse.indices.buffer_view)?;
                let values = buffers.view(sparse.values.buffer_view)?;
                sparse.read(accessor, indices, values).map_err(invalid)?
            }
            None => BTreeMap::new(),
        };
        Ok(Self {
            accessor,
            dense,
            replaced,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.accessor.count
    }

    /// The element at `index`, which must be below [`len`](Self::len).
    pub(super) fn get(&self, index: usize) -> [f64; N] {
        let stored = match (self.replaced.get(&index), &self.dense) {
            (Some(&value), _) => value,
            (None, Some(dense)) => dense.get(index),
            (None, None) => [0.0; N],
        };
        stored.map(|number| self.accessor.scaled(number))
    }
}

impl Sparse {
    fn read<const N: usize>(
        &self,
        accessor: &Accessor,
        indices: &[u8],
        values: &[u8],
    ) -> Result<BTreeMap<usize, [f64; N]>, String> {
        let index_type = self.indices.component_type.unwrap_or_default();
        let indices = Strided::<1>::new(
            indices,
            self.indices.byte_offset,
            None,
            index_type,
            self.count,
        )?;
        let value_type = accessor.component_type;
        let values = Strided::<N>::new(
            values,
            self.values.byte_offset,
            None,
            value_type,
            self.count,
        )?;
        (0..self.count)
            .map(|at| match indices.get(at) {
                [index] if (0.0..accessor.count as f64).contains(&index) => {
                    Ok((index as usize, values.get(at)))
                }
                [index] => Err(format!(
                    "has a sparse value for element {index} of {}",
                    accessor.count
                )),
            })
            .collect()
    }
}
