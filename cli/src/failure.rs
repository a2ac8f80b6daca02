//! How a command fails, and the exit status that says so.

use std::process::ExitCode;

/// A command's failure. `?` on any error makes a [`Failure::Run`].
#[derive(Debug)]
pub(crate) enum Failure {
    /// Bad usage or bad input: status 2.
    Input(anyhow::Error),
    /// A run that failed or missed its objectives: status 1.
    Run(anyhow::Error),
}

impl Failure {
    /// Blames the flags or a file that the user gave: `.map_err(Failure::input)`.
    pub(crate) fn input(error: impl Into<anyhow::Error>) -> Self {
        Self::Input(error.into())
    }

    pub(crate) fn status(&self) -> ExitCode {
        match self {
            Self::Input(_) => ExitCode::from(2),
            Self::Run(_) => ExitCode::FAILURE,
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Run(error.into())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Input(error) | Self::Run(error)) = self;
        write!(f, "{error:#}")
    }
}
