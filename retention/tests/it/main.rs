mod copies;
mod erasing;
mod exports;
mod histories;
mod plans;
mod policy_files;
mod redacting;
mod scripts;
