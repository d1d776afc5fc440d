//! Progress bars on the terminal.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::model::names;
use crate::runtime::{Engine, TaskState};

pub const REDRAW: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(1);

const BAR: &str = "{bar:30} {percent:>3}% {wide_msg}";
const SPINNER: &str = "{spinner} {wide_msg}";

/// A bar for each task. They leave the screen when this is dropped.
pub struct Bars {
    screen: MultiProgress,
    bars: Vec<ProgressBar>,
}

impl Bars {
    pub fn on(target: ProgressDrawTarget) -> Self {
        Self {
            screen: MultiProgress::with_draw_target(target),
            bars: Vec::new(),
        }
    }

    pub fn show(&mut self, tasks: &[TaskState]) {
        let new_bar = || ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        (self.bars).resize_with(tasks.len(), || self.screen.add(new_bar()));
        for (bar, task) in self.bars.iter().zip(tasks) {
            let template = if task.total == 0 { SPINNER } else { BAR };
            bar.set_style(ProgressStyle::with_template(template).expect("a fixed template"));
            bar.update(|state| {
                state.set_len(task.total);
                state.set_pos(task.done);
            });
            bar.set_message(names::printable(task.name.as_bytes()));
        }
    }
}

/// Does `work`, and draws the engine's tasks if someone at a terminal is kept waiting.
pub fn shown_if_slow<T>(engine: &Engine, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut bars, mut wait) = (Bars::on(ProgressDrawTarget::stderr()), PATIENCE);
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let mut tasks = engine.tasks();
                if tasks.is_empty() {
                    let (name, done, total) = ("opening the dataset".into(), 0, 0);
                    tasks.push(TaskState { name, done, total });
                }
                bars.show(&tasks);
                wait = REDRAW;
            }
        });
        let _ends_the_drawing = working;
        work()
    })
}
