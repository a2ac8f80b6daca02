//! Why a level file was refused.

use std::io;
use std::path::{Path, PathBuf};

use super::LevelOptionsError;
use super::file::MAX_FILE_BYTES;
use crate::level::MeshError;

/// A level file that can't be used. Its message names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct LoadError {
    path: PathBuf,
    fault: LoadFault,
}

impl LoadError {
    /// The level file, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with it.
    pub fn fault(&self) -> &LoadFault {
        &self.fault
    }
}

/// What is wrong with a level file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadFault {
    /// The system refused to read it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is a directory, a pipe or a device.
    #[error("it is a directory or device, not a file")]
    NotAFile,
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// It has this many bytes, which is too many.
    #[error("its {0} bytes exceed the limit of {MAX_FILE_BYTES}; export it without textures")]
    TooLarge(u64),
    /// Git checked out a pointer in its place.
    #[error("it is a Git LFS pointer, not the file itself; run `git lfs pull`")]
    LfsPointer,
    /// Its name has none of the known extensions.
    #[error(
        "a level's name must end in .glb, .gltf, .obj or .png; convert another model format \
         with `assimp export FILE level.glb`"
    )]
    UnknownFormat,
    /// Its contents are of another format than its name says.
    #[error("it holds {holds}, which is not what its name says; {remedy}")]
    Mislabelled {
        /// The format of the contents.
        holds: &'static str,
        /// What to do about it.
        remedy: &'static str,
    },
    /// It breaks its format's rules, in the way described.
    #[error("{0}")]
    Malformed(String),
    /// It uses a feature that Myriad doesn't read. The text names the feature and the remedy.
    #[error("{0}")]
    Unsupported(String),
    /// A glTF file's geometry lies in another file, which can't be used.
    #[error("its buffer {}: {fault}", path.display())]
    Buffer {
        /// The other file.
        path: PathBuf,
        /// What is wrong with that one.
        fault: Box<LoadFault>,
    },
    /// The options are at fault, not the file.
    #[error(transparent)]
    Options(#[from] LevelOptionsError),
    /// Its triangles make no mesh.
    #[error(transparent)]
    Mesh(#[from] MeshError),
    /// No spawn points were given, and none could be found.
    #[error("it has no walkable ground; check the level's `scale` and `up`, or give `spawns`")]
    NoWalkableGround,
    /// A player who started at this point would fall for ever.
    #[error(
        "the spawn point {0:?} has no ground under it; spawns are in the world's metres, Y up, \
         after `up`, `scale` and `offset`"
    )]
    SpawnOverNothing([f64; 3]),
}

impl LoadFault {
    pub(super) fn in_file(self, path: &Path) -> LoadError {
        LoadError {
            path: path.to_owned(),
            fault: self,
        }
    }
}

/// Formats a [`LoadFault::Malformed`].
macro_rules! malformed {
    ($($message:tt)*) => {
        $crate::level::LoadFault::Malformed(format!($($message)*))
    };
}

/// Formats a [`LoadFault::Unsupported`].
macro_rules! unsupported {
    ($($message:tt)*) => {
        $crate::level::LoadFault::Unsupported(format!($($message)*))
    };
}

pub(super) use {malformed, unsupported};
