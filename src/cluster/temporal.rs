//! All that Ultra asks of Temporal: to deliver a ticket to some worker, until one has dealt with it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{StartActivityError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{IntoRequest, Status};
use temporalio_client::{
    ActivityStartOptions, Client, ClientOptions, Connection, ConnectionOptions, NamespacedClient, RetryPolicy,
    WorkflowDescribeOptions, WorkflowExecutionStatus, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ActivityOptions, Runtime, WorkerOptions, WorkflowContext, WorkflowResult};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::layout::Submission;
use crate::plan::{PhaseId, Route};
use crate::system::keys;

const PATIENCE: Duration = Duration::from_secs(6);
/// Temporal demands a limit, and Ultra's own are kept by the driver.
const FOR_EVER: Duration = Duration::from_secs(365 * 86_400);
const HEARTBEAT: Duration = Duration::from_secs(1);
const DRIVER_SLOTS: usize = 100;
const SECRETS: [&str; 3] = ["TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH"];

/// Names a submission in the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub run: String,
    pub submission: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StepTicket {
    /// How many bytes of its prompt the phase's other steps share.
    #[serde(default)]
    pub shared: usize,
    pub of: Ticket,
    pub step: String,
    pub phase: PhaseId,
    /// In layout 1 it is always the phase's own.
    #[serde(default)]
    pub route: Option<Route>,
}

#[derive(Clone)]
pub(super) struct Server {
    address: String,
    client: Client,
}

/// What a worker does with the tickets that it gets. An error has Temporal deliver the ticket again.
pub(super) trait TicketHandler: Send + Sync {
    fn drive(&self, ticket: Ticket) -> BoxFuture<'_, Result<()>>;
    fn take_step(&self, ticket: StepTicket) -> BoxFuture<'_, Result<()>>;
}

/// Which tickets a worker takes, and until when.
pub(super) struct Polling<'a> {
    pub role: Role,
    pub queue: &'a str,
    pub step_slots: usize,
    pub until: &'a CancellationToken,
}

impl Server {
    /// TLS and the API key come from Temporal's own variables and its configuration file.
    pub async fn connect(address: &str, namespace: Option<String>) -> Result<Self> {
        ensure!(!address.contains('@'), "`--temporal` takes HOST:PORT; a key goes into TEMPORAL_API_KEY");
        let mut profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
            .map_err(|error| anyhow!("can't read Temporal's settings: {error}"))?;
        let namespace = namespace.or(profile.namespace.clone()).unwrap_or("default".to_owned());
        for name in SECRETS {
            keys::guard_variable(name);
        }
        for key in profile.api_key.iter().chain(profile.grpc_meta.values()) {
            keys::guard_key(key);
        }
        profile.address = Some(address.to_owned());
        let options = ConnectionOptions::try_from(profile)
            .map_err(|error| anyhow!("can't use Temporal at {address}: {error}"))?;
        let connect = async {
            let connection = Connection::connect(options).await?;
            let mut client = Client::new(connection, ClientOptions::new(namespace.clone()).build())?;
            let request = DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
            let described = client.describe_namespace(request.into_request()).await.map_err(refusal)?.into_inner();
            ensure!(
                described.namespace_info.and_then(|it| it.capabilities).is_some_and(|it| it.standalone_activities),
                "namespace `{namespace}` has no standalone activities; they need server 1.31 or later, with \
                 `activity.enableStandalone` on"
            );
            Ok(client)
        };
        let client = answered(address, connect).await?;
        Ok(Self { address: address.to_owned(), client })
    }

    pub fn namespace(&self) -> String {
        self.client.namespace()
    }

    pub async fn start_driver(&self, ticket: Ticket, submission: &Submission) -> Result<()> {
        let options = WorkflowStartOptions::new(Role::Drive.queue(&submission.queue), ticket.workflow_id()).build();
        let start = async {
            match self.client.start_workflow(UltraRun::run, (ticket, submission.lost_after), options).await {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(WorkflowStartError::Rpc(status)) => Err(refusal(status)),
                Err(error) => bail!(error),
            }
        };
        answered(&self.address, start).await
    }

    /// Whether Temporal still sees to it that the submission has a driver.
    pub async fn is_open(&self, ticket: &Ticket) -> Result<bool> {
        let workflow = self.client.get_workflow_handle::<UltraRun>(ticket.workflow_id());
        let describe = async {
            match workflow.describe(WorkflowDescribeOptions::default()).await {
                Ok(it) => Ok(matches!(it.status(), WorkflowExecutionStatus::Running | WorkflowExecutionStatus::Paused)),
                Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
                Err(WorkflowInteractionError::Rpc(status)) => Err(refusal(status)),
                Err(error) => bail!(error),
            }
        };
        answered(&self.address, describe).await
    }

    /// It does no harm to ask twice.
    pub async fn deliver(&self, ticket: StepTicket, submission: &Submission) -> Result<()> {
        let id = format!("{}/{}", ticket.of.workflow_id(), ticket.step);
        let options =
            ActivityStartOptions::with_start_to_close_timeout(Role::Steps.queue(&submission.queue), id, FOR_EVER)
                .heartbeat_timeout(submission.lost_after)
                .retry_policy(until_done());
        let start = async {
            match self.client.start_activity(Deliveries::step, ticket, options.build()).await {
                Ok(_) | Err(StartActivityError::AlreadyStarted { .. }) => Ok(()),
                Err(StartActivityError::Rpc(status)) => Err(refusal(status)),
                Err(error) => bail!(error),
            }
        };
        answered(&self.address, start).await
    }

    /// Ends when the tickets that it has taken are done.
    pub async fn serve(&self, runtime: &Runtime, handler: Arc<dyn TicketHandler>, polling: Polling<'_>) -> Result<()> {
        let Polling { role, queue, step_slots, until } = polling;
        let slots = FixedSizeSlotSupplier::new(if role == Role::Drive { DRIVER_SLOTS } else { step_slots });
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots)
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(DRIVER_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let mut options = WorkerOptions::new(role.queue(queue))
            .register_activities(Deliveries(handler))
            .tuner(tuner.build())
            // Each open poll of a frozen worker takes a ticket, and holds it until the heartbeat is missed.
            .maybe_activity_task_poller_behavior((role == Role::Drive).then_some(PollerBehavior::SimpleMaximum(1)))
            // The default reads the whole binary, for a checksum.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
            .max_heartbeat_throttle_interval(if role == Role::Drive { 2 * HEARTBEAT } else { 30 * HEARTBEAT })
            // A workflow has two tasks, hours apart, so the second shouldn't wait for the worker of the first.
            .max_cached_workflows(0)
            .build();
        if role == Role::Drive {
            options.register_workflow::<UltraRun>()?;
        }
        let mut polling = temporalio_sdk::Worker::new(runtime, self.client.clone(), options)?;
        let stop_polling = polling.shutdown_handle();
        let drain = async {
            until.cancelled().await;
            stop_polling();
            std::future::pending().await
        };
        tokio::select! {
            ended = polling.run() => ended.with_context(|| format!("Temporal at {} turned the worker away", self.address)),
            never = drain => never,
        }
    }
}

impl Ticket {
    fn workflow_id(&self) -> String {
        format!("{}/{}", self.run, self.submission)
    }
}

async fn answered<T>(address: &str, call: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = timeout(PATIENCE, call).await.unwrap_or_else(|_| Err(anyhow!("no answer in {PATIENCE:?}")));
    answer.map_err(|error| anyhow!("can't use Temporal at {address}: {}", keys::redact(error.root_cause().to_string())))
}

fn refusal(status: Status) -> anyhow::Error {
    anyhow!("{}", status.message())
}

fn until_done() -> RetryPolicy {
    RetryPolicy::builder().maximum_interval(Duration::from_secs(4)).build()
}

/// Keeps a driver on one submission. Its history has the same few events, however long the run is.
#[workflow]
#[derive(Default)]
struct UltraRun;

#[workflow_methods]
impl UltraRun {
    #[run]
    async fn run(context: &mut WorkflowContext<Self>, (ticket, lost_after): (Ticket, Duration)) -> WorkflowResult<()> {
        let options = ActivityOptions::with_start_to_close_timeout(FOR_EVER)
            .heartbeat_timeout(lost_after.min(30 * HEARTBEAT))
            .retry_policy(until_done());
        Ok(context.execute_activity(Deliveries::drive, ticket, options.build()).await?)
    }
}

struct Deliveries(Arc<dyn TicketHandler>);

#[activities]
impl Deliveries {
    #[activity(name = "ultra.drive")]
    async fn drive(self: Arc<Self>, context: ActivityContext, ticket: Ticket) -> Result<(), ActivityError> {
        tokio::select! {
            driven = with_heartbeats(&context, self.0.drive(ticket)) => driven,
            () = context.cancelled() => Err(ActivityError::cancelled()),
        }
    }

    /// A step goes on even if Temporal gives up on it, as after an outage: its outcome goes to the store.
    #[activity(name = "ultra.step")]
    async fn step(self: Arc<Self>, context: ActivityContext, ticket: StepTicket) -> Result<(), ActivityError> {
        with_heartbeats(&context, self.0.take_step(ticket)).await
    }
}

async fn with_heartbeats(
    context: &ActivityContext,
    work: impl Future<Output = Result<()>>,
) -> Result<(), ActivityError> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            done = &mut work => return Ok(done?),
            () = sleep(HEARTBEAT) => context.record_heartbeat(()).await?,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Drive,
    Steps,
}

impl Role {
    /// Drivers have a queue of their own, so that steps can't starve them.
    pub(super) fn queue(self, name: &str) -> String {
        if self == Self::Drive { format!("{name}-drivers") } else { name.to_owned() }
    }
}
