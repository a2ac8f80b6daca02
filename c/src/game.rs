//! A game, with its types hidden behind a handle.

use myriad_game::Game;

use crate::Plain;
use crate::session::{Plan, Session, Typed};
use crate::status::{MyriadStatus, Outcome, guard};

/// A game that C can play: the `#[repr(C)]` forms of its types. They may grow at their ends.
pub trait Exported: Game + Clone {
    /// What `myriad_client_frame` takes.
    type CInput: Plain;
    /// What `myriad_client_state` gives.
    type CState: Copy;
    /// What `myriad_client_shallow` gives.
    type CShallow: Copy;
    /// What `myriad_client_next_action` gives.
    type CAction: Copy + Send;

    /// Reads an input. Any bits may come.
    fn import_input(input: &Self::CInput) -> Self::Input;
    /// Shows a deep state.
    fn export_state(state: &Self::State) -> Self::CState;
    /// Shows a shallow state.
    fn export_shallow(shallow: &Self::Shallow) -> Self::CShallow;
    /// Shows an action.
    fn export_action(action: &Self::Action) -> Self::CAction;
}

type Start = dyn Fn(Plan) -> Outcome<Box<dyn Session>> + Send + Sync;

/// A game's rules. Any number of clients and threads may share one.
pub struct MyriadGame {
    pub(crate) start: Box<Start>,
}

impl MyriadGame {
    /// A handle to return to C, which frees it with `myriad_game_free`.
    pub fn new<G: Exported>(game: G) -> Box<Self> {
        let start = move |plan| Ok(Box::new(Typed::start(game.clone(), plan)?) as Box<dyn Session>);
        Box::new(Self {
            start: Box::new(start),
        })
    }
}

/// Lets go of a game. Its clients carry on. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_game_free(game: Option<Box<MyriadGame>>) {
    guard(|| {
        drop(game);
        Ok(MyriadStatus::Ok)
    });
}
