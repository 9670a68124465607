mod documents;
mod mail;
