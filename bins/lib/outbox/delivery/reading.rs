//! The thread that stores the input in the outbox.

use anyhow::Result;

use super::{Role, Shared, Source};
use crate::ledger::outbox::{Incoming, Stored};
use crate::outbox::fitter::Fitter;
use crate::outbox::{Outbox, Sink, intake};
use crate::sys::time::Time;
use crate::wire::{Input, Receipt, Refusals, Undelivered};

pub(super) fn run(
    source: Source,
    sink: &impl Sink,
    outbox: &Outbox,
    shared: &Shared,
) -> Result<()> {
    match source {
        Source::Stdin => read_stdin(sink, outbox, shared),
        Source::OutboxOnly => {
            let waiting = outbox.store().all_waiting()?;
            shared.progress().wait_for(waiting);
            Ok(())
        }
    }
}

/// The records of each read are stored in one transaction.
fn read_stdin<S: Sink>(sink: &S, outbox: &Outbox, shared: &Shared) -> Result<()> {
    let mut input = Input::stdin();
    let mut refusals = Refusals::default();
    let mut fitter = Fitter::<S>::new(sink.abilities());
    while input.fill()? {
        let mut batch = Vec::new();
        let accepted = accept_all(&mut input, &mut refusals, &mut batch);
        for op in batch.iter_mut().filter_map(|record| record.op.as_mut()) {
            op.text = sink.without_secrets(&op.text);
            if let Some(file) = &mut op.file {
                file.text = sink.without_secrets(&file.text);
            }
            for button in &mut op.actions {
                button.label = sink.without_secrets(&button.label);
            }
        }
        let batch: Vec<Incoming> = batch.into_iter().flat_map(|it| fitter.fit(it)).collect();
        // What came before a refused record is stored before the refusal ends the reading.
        if !batch.is_empty() {
            store(batch, outbox, shared)?;
        }
        accepted?;
        shared.receipts.wait_for_room();
    }
    Ok(())
}

/// Moves the records that have been read into `batch`, up to one that ends the input.
fn accept_all(
    input: &mut Input,
    refusals: &mut Refusals,
    batch: &mut Vec<Incoming>,
) -> Result<(), Undelivered> {
    while let Some(record) = input.take() {
        if let Some(accepted) = intake::accept(&record, refusals)? {
            batch.push(accepted);
        }
    }
    Ok(())
}

fn store(batch: Vec<Incoming>, outbox: &Outbox, shared: &Shared) -> Result<()> {
    let stored = outbox.take_in(&batch, Time::now())?;
    shared.wake_sender();

    let mut progress = shared.progress();
    if progress.role == Role::Watching {
        progress.wait_for(stored.iter().filter_map(|record| record.revision));
    }
    drop(progress);

    // The ops are safe in our outbox, so another host need not wait for the service to have its acks.
    for (record, stored) in batch.into_iter().zip(stored) {
        if !stored.foreign_acks.is_empty() {
            shared
                .receipts
                .print([foreign_ack_receipt(record, stored)])?;
        }
    }
    Ok(())
}

fn foreign_ack_receipt(record: Incoming, stored: Stored) -> Receipt {
    let mut receipt = Receipt {
        ack: stored.foreign_acks,
        ..Receipt::default()
    };
    if let Some(op) = record.op {
        receipt.key = Some(op.key);
        receipt.op = Some(op.op.name().to_owned());
    }
    receipt
}
