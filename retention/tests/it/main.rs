mod copies;
mod erasing;
mod exports;
mod guarding;
mod histories;
mod list_archive;
#[path = "../../../tests/shared/naive.rs"]
mod naive;
mod plans;
mod policy_files;
mod proofs;
mod redacting;
mod scripts;
