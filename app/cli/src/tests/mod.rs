//! What needs the argument parser itself. The tests that run the program are in `tests/it`.

#[path = "../../../../tests/shared/manual.rs"]
mod manual;
mod mentions;
#[path = "../../../../tests/shared/snapshot.rs"]
mod snapshot;
mod surface;
