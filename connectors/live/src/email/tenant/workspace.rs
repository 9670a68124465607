//! How are the mailboxes of a Google Workspace read?
//!
//! By IMAP, with a token in each user's name. Gmail's own API allows a user only about a hundred mails a minute.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Probe, Provider, User};
use crate::{
    Context, Error, Result,
    email::{
        account::Account,
        filing::Owner,
        imap::Reader,
        round::{Outcome, Room, Round},
        settings::{GoogleWorkspace, Imap},
    },
    google::{Directory, ServiceAccount},
};

/// Unlike `https://mail.google.com/`, it shows the mail that a user has hidden from IMAP.
const SCOPE: &str = "gmail.imap_admin";
/// Less than a token lasts.
const ACCOUNT_KEPT: Duration = Duration::from_secs(50 * 60);

pub(super) struct Workspace {
    context: Context,
    directory: Directory,
    delegate: ServiceAccount,
    /// For its trust in certificates.
    own: Arc<Account>,
    imap: Imap,
    room: Room,
    /// By the user's id, each with when it was made.
    accounts: Mutex<HashMap<String, (Arc<Account>, Instant)>>,
}

impl Workspace {
    pub fn new(settings: &GoogleWorkspace, own: &Arc<Account>, context: &Context) -> Result<Self> {
        let GoogleWorkspace { token_url, service_account_key: key, directory_url, admin, .. } = settings;
        Ok(Self {
            context: context.clone(),
            directory: Directory::new(context, token_url, key, directory_url, admin)?,
            delegate: ServiceAccount::new(context, token_url, key, &[SCOPE], [token_url])?,
            own: own.clone(),
            imap: settings.imap(),
            room: Room::new(),
            accounts: Mutex::default(),
        })
    }

    fn kept_account(&self, owner: &Owner) -> Option<Arc<Account>> {
        let (account, made) = self.accounts.lock().get(&owner.id).cloned()?;
        (account.address == owner.address && made.elapsed() < ACCOUNT_KEPT).then_some(account)
    }

    /// A token is asked for by address, and one that has passed to somebody else since the last listing would lay
    /// their mail against this user's cursors. So the directory is asked first.
    async fn new_account(&self, owner: &Owner) -> Result<Arc<Account>> {
        self.accounts.lock().remove(&owner.id);
        if self.directory.address_of(&owner.id).await? != owner.address {
            return Err(Error::Refused("the user was renamed, and is read after the directory's next listing".into()));
        }
        let account = Arc::new(self.acting_as(&owner.address));
        self.accounts.lock().insert(owner.id.clone(), (account.clone(), Instant::now()));
        Ok(account)
    }

    fn acting_as(&self, address: &str) -> Account {
        self.own.for_user(address, self.delegate.as_user(address).tokens)
    }

    fn reader<'a>(&'a self, owner: &'a Owner, account: &'a Account) -> Reader<'a> {
        Reader { context: &self.context, settings: &self.imap, account, owner, room: &self.room, own: None }
    }
}

#[async_trait]
impl Provider for Workspace {
    async fn users(&self) -> Result<Vec<User>> {
        let users = self.directory.users().await?;
        let ids = HashSet::<&String>::from_iter(users.iter().map(|user| &user.id));
        self.accounts.lock().retain(|id, _| ids.contains(id));
        // A suspended user is tried too. If Google refuses, that shows as their mailbox's fault.
        let user = |it: crate::google::User| User {
            id: it.id,
            address: it.address,
            aliases: it.aliases,
            may_have_mailbox: it.has_mailbox,
        };
        Ok(users.into_iter().map(user).collect())
    }

    async fn read(&self, owner: &Owner, round: &mut Round) -> Result<Outcome> {
        if let Some(kept) = self.kept_account(owner) {
            match self.reader(owner, &kept).take_turn(round).await {
                // Its token may have ended before its time.
                Err(Error::Refused(_)) => {}
                other => return other,
            }
        }
        let account = self.new_account(owner).await?;
        let outcome = self.reader(owner, &account).take_turn(round).await;
        if matches!(outcome, Err(Error::Refused(_))) {
            self.accounts.lock().remove(&owner.id);
        }
        outcome
    }

    async fn probe(&self, user: &User) -> Result<Probe> {
        let owner = Owner { id: user.id.clone(), address: user.address.clone(), former_addresses: Vec::new() };
        self.reader(&owner, &self.acting_as(&user.address)).probe().await?;
        Ok(Probe::Readable)
    }

    fn limit(&self) -> (&'static str, &'static str) {
        ("groups' archives and deleted users", "they have no mailbox to sign in to; import an export from Vault")
    }
}
