//! The requests that wait for an answer, so that they can be called off.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::runtime::Cancel;
use crate::stream::Stream;

#[derive(Clone)]
pub struct Waiting {
    /// The thread that made the request.
    pub pid: u32,
    cancel: Cancel,
    /// What it waits on, which must be told of a cancellation.
    stream: Option<Arc<Stream>>,
    /// For a read through the page cache.
    handle: Option<u64>,
}

impl Waiting {
    pub fn call_off(&self) {
        self.cancel.cancel();
        self.stream.iter().for_each(Stream::notice_cancellation);
    }
}

#[derive(Default)]
pub struct Requests(Mutex<HashMap<u64, Waiting>>);

impl Requests {
    pub fn begin(self: &Arc<Self>, request: &fuser::Request) -> Ticket {
        let (id, pid, cancel) = (request.request_id().0, request.pid(), Cancel::default());
        let waiting = Waiting {
            pid,
            cancel: cancel.clone(),
            stream: None,
            handle: None,
        };
        self.0.lock().insert(id, waiting);
        let requests = self.clone();
        Ticket {
            requests,
            id,
            pid,
            cancel,
        }
    }

    pub fn get(&self, id: u64) -> Option<Waiting> {
        self.0.lock().get(&id).cloned()
    }

    pub fn reads_of(&self, handle: u64) -> Vec<Waiting> {
        let requests = self.0.lock();
        requests
            .values()
            .filter(|waiting| waiting.handle == Some(handle))
            .cloned()
            .collect()
    }
}

/// A request can be called off until this is dropped.
pub struct Ticket {
    requests: Arc<Requests>,
    id: u64,
    pub pid: u32,
    pub cancel: Cancel,
}

impl Ticket {
    pub fn waits_on(&self, stream: &Arc<Stream>, handle: Option<u64>) {
        if let Some(waiting) = self.requests.0.lock().get_mut(&self.id) {
            (waiting.stream, waiting.handle) = (Some(stream.clone()), handle);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.requests.0.lock().remove(&self.id);
    }
}
