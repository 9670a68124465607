mod chats;
mod documents;
mod google_chat;
mod mail;
mod teams;
mod telegram;
mod whatsapp;
