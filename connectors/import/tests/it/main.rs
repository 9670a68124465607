mod documents;
mod mail;
mod chats;
mod google_chat;
mod teams;
mod telegram;
mod whatsapp;
