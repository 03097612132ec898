//! A folder's files at any moment of a run, kept in a git repository that is the run's own.
//!
//! That repository has none of the user's hooks, filters or settings, so it stores the very bytes of each file.

mod apply;
mod borrow;
mod branch;
mod edit;
mod git;
mod ignored;
mod index;
mod merge;
mod modes;
mod origins;
#[cfg(feature = "temporal")]
mod pack;
mod patch;
mod store;
mod worktree;

pub use branch::{Branch, has_branch};
pub use edit::{Edit, Version};
pub use git::wait_for_git_in;
pub use ignored::Ignored;
pub use index::{Index, Reach};
#[cfg(feature = "temporal")]
pub use pack::Pack;
pub use store::Store;
pub use worktree::Worktree;
