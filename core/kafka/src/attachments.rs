//! How does a sealed attachment reach the other nodes? Through a bucket, or failing that with its payload.

use annals_disk::{File, StorageError};
use annals_objects::{Place, S3};
use annals_proto::CarriedAttachment;
use annals_vault::hex;

use crate::{Config, Result, misconfigured};

const OBJECT_BYTES_MAX: usize = 8 << 20;
/// A commit is held in memory until Kafka has it.
const INLINE_BYTES_MAX: u64 = 64 << 20;

fn bucket(config: &Config) -> Result<&S3> {
    config.bucket.as_deref().ok_or_else(|| {
        misconfigured(
            "the archive has attachments in a bucket",
            "set `attachments` under [kafka], as on the other nodes",
        )
    })
}

fn unavailable(error: annals_objects::Error) -> StorageError {
    StorageError::Unavailable(error.to_string())
}

/// `event` is the name of the event's records.
fn object(event: &[u8], index: u32, number: u32) -> String {
    format!("{}/{index}-{number}", hex(event))
}

/// Durable on return, if it goes to the bucket.
pub(crate) fn send(config: &Config, event: &[u8], index: usize, file: &dyn File) -> Result<CarriedAttachment> {
    let (index, size) = (index as u32, file.size()?);
    let Some(bucket) = &config.bucket else {
        if size > INLINE_BYTES_MAX {
            let problem = format!("an attachment of {} MiB is too large to go through Kafka", size >> 20);
            return Err(misconfigured(problem, "above 64 MiB, set `attachments` under [kafka] to a bucket in S3"));
        }
        return Ok(CarriedAttachment { index, objects: 0, inline: file.read_at(0, size as usize)? });
    };
    let mut objects = 0;
    for offset in (0..size).step_by(OBJECT_BYTES_MAX) {
        bucket.put(&object(event, index, objects), file.read_at(offset, OBJECT_BYTES_MAX)?).map_err(unavailable)?;
        objects += 1;
    }
    Ok(CarriedAttachment { index, objects, inline: Vec::new() })
}

/// False if an object is missing.
pub(crate) fn receive(config: &Config, event: &[u8], carried: &CarriedAttachment, file: &dyn File) -> Result<bool> {
    file.write_at(0, &carried.inline)?;
    for number in 0..carried.objects {
        let Some(bytes) = bucket(config)?.get(&object(event, carried.index, number)).map_err(unavailable)? else {
            return Ok(false);
        };
        file.write_at(u64::from(number) * OBJECT_BYTES_MAX as u64, &bytes)?;
    }
    file.sync()?;
    Ok(true)
}

pub(crate) fn remove(config: &Config, event: &[u8]) -> Result<()> {
    let (bucket, folder) = (bucket(config)?, hex(event));
    let names = bucket.list(&folder).map_err(unavailable)?;
    names.iter().try_for_each(|name| bucket.remove(&format!("{folder}/{name}")).map_err(unavailable))
}
