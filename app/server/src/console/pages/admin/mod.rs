pub mod accounts;
pub mod people;
pub mod sources;
pub mod tokens;
