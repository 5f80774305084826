//! A test for each pass, from facts to the tree as text. Each goes through the whole of derivation,
//! and its tree comes out right only with that pass.

mod check;
mod dialogs;
mod doubts;
mod link;
mod pair;
mod settle;
mod shape;
mod timing;
mod traces;
