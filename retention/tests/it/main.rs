mod exports;
mod plans;
mod policy_files;
mod scripts;
