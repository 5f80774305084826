//! niceeval's results, in every layout that it has had. They can lie side by side in one
//! `.niceeval` folder.
//!
//! | generation | a run is | read by |
//! | --- | --- | --- |
//! | A | `<time>/summary.json` | `folders` |
//! | B, C | `<experiment>/<time>-<random>/snapshot.json` or `run.json` | `folders` |
//! | D, E | `record/runs/<id>/` | `record`, through `record::file_tree` |
//! | F | rows of `record.sqlite` | `record`, through `record::database` |
//!
//! What niceeval calls a send is a round here.

mod changes;
mod folders;
mod gaps;
mod invocation;
mod record;
mod results;
mod run;
mod trace;

pub use results::open;
