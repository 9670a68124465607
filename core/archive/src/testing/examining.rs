//! What can someone read who has the data folder and every key that is left?

use std::{
    io,
    ops::ControlFlow::Continue,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, RealDisk, SimulatedDisk};
use annals_proto::{Payload, Position};
use annals_vault::{Heartbeat, SealedFolder, SealedMap, TableKey, unseal};
use prost::bytes::Bytes;

use crate::{Options, Storage, storage::FileStorage, store};

/// Every payload that a key on the disk still opens, whatever the log says of it. The archive must be closed.
pub fn payloads_with_keys(options: Options) -> Vec<(Position, Payload)> {
    let Options { disk, layout, master_key, file_sizes, .. } = options;
    let (storage, secrets) = FileStorage::open(disk, &layout, &master_key, file_sizes).expect("the storage opens");
    let open = |position: Position| {
        let sealed = storage.sealed(position..position + 1, 1).expect("the payload is read").remove(0);
        Some((position, unseal(&secrets.archive(), position, &sealed.key?, sealed.bytes).expect("its key fits")))
    };
    (0..storage.head().size()).filter_map(open).collect()
}

/// A copy in memory of one folder of a view, live or not.
pub struct OpenedFolder {
    pub view: String,
    pub path: PathBuf,
    pub files: SealedFolder,
    /// The plain bytes of its notes and files, and of the keys and values of its map.
    pub contents: Vec<Vec<u8>>,
}

impl OpenedFolder {
    pub fn holds(&self, bytes: &[u8]) -> bool {
        self.contents.iter().any(|it| it.windows(bytes.len()).any(|window| window.eq_ignore_ascii_case(bytes)))
    }
}

/// Every folder under views/ that the master key opens. The archive may be in use.
pub fn opened_views(options: &Options) -> io::Result<Vec<OpenedFolder>> {
    let (disk, mut opened) = (&*options.views_disk, Vec::new());
    for view in disk.list(&options.views_folder)? {
        let home = options.views_folder.join(&view);
        for path in disk.list(&home)?.into_iter().filter(|name| name.starts_with('v')).map(|name| home.join(name)) {
            // Once more, if a commit came while it was being copied.
            while let Some(table) = disk.read(&path.join("keys"))? {
                let is_live = disk
                    .read(&home.join("CURRENT"))?
                    .is_some_and(|name| home.join(&*String::from_utf8_lossy(&name)) == path);
                let outcome = open_copy(options, &path, is_live);
                if disk.read(&path.join("keys"))? == Some(table) {
                    let (files, contents) = outcome?;
                    opened.push(OpenedFolder { view: view.clone(), path, files, contents });
                    break;
                }
            }
        }
    }
    Ok(opened)
}

/// As the view's projector is given them.
pub fn open_view_files(options: &Options, disk: Arc<dyn Disk>, path: &Path) -> io::Result<SealedFolder> {
    let master = options.master_key.load(&*options.disk, false).map_err(io::Error::other)?;
    let key = TableKey::new(master, options.disk.clone(), &options.layout.keys());
    SealedFolder::open(disk, path, &key, Heartbeat::default())
}

/// One that is not live may be half removed, and gives what is left.
fn open_copy(options: &Options, path: &Path, is_live: bool) -> io::Result<(SealedFolder, Vec<Vec<u8>>)> {
    let (disk, copy) = (&*options.views_disk, Arc::new(SimulatedDisk::default()));
    copy.create_folder(path)?;
    for name in
        disk.list(path)?.into_iter().filter(|name| ["keys", ".sealed", ".pack"].iter().any(|end| name.ends_with(end)))
    {
        copy.replace(&path.join(&name), &disk.read(&path.join(&name))?.unwrap_or_default())?;
    }
    let files = open_view_files(options, copy, path)?;
    let (mut contents, tolerate) = (files.notes(), |error| if is_live { Err(error) } else { Ok(()) });
    for name in files.names() {
        files.read(&name).map(|bytes| contents.extend(bytes)).or_else(tolerate)?;
    }
    let note = |key: &[u8], value: Bytes| {
        contents.extend([key.to_vec(), value.to_vec()]);
        Continue(())
    };
    SealedMap::open(&files).and_then(|map| map.reader().scan(&[], note)).or_else(tolerate)?;
    Ok((files, contents))
}

/// Each of the store's files is read by itself, so these include what newer files have overwritten.
pub fn salvage_store(options: &Options) -> store::Salvaged {
    let mut found = store::Salvaged::default();
    for folder in opened_views(options).expect("the views open").into_iter().filter(|it| it.view == store::NAME) {
        for name in RealDisk.list(&folder.path).expect("it is listed").into_iter().filter(|it| it.ends_with(".sst")) {
            let alone = tempfile::tempdir().expect("there is a temporary folder");
            // A compaction may have removed it.
            if std::fs::copy(folder.path.join(&name), alone.path().join(&name)).is_ok() {
                store::salvage(alone.path(), folder.files.clone(), &mut found).expect("the file is read");
            }
        }
    }
    found
}
