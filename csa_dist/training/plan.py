"""What a configuration will do on a graph."""

from csa_dist.config import Config
from csa_dist.errors import InputError
from csa_dist.graph import Graph, GraphInfo, Part
from csa_dist.models import option
from csa_dist.quoting import quoted
from csa_dist.sampling import Schedule
from csa_dist.tasks import Task


def named_task(config: Config, info: GraphInfo) -> Task:
    if config.data.task not in (None, info.task):
        raise InputError(
            f"data.task is '{config.data.task}', but {info.name} was prepared for {info.task!r}."
        )
    if (task := info.kind(trusted=config.data.task is not None)) is None:
        raise InputError(
            f"The task of {info.name} is the Python class {quoted([info.task])}, and importing it runs its "
            "module. If you trust that code, give its name as data.task."
        )
    return task


def task_for(config: Config, graph: Graph) -> Task:
    return named_task(config, graph.info).fitted(graph.labels[graph.nodes_in(Part.TRAIN, config.data.split)])


def metric_for(config: Config, graph: Graph) -> str:
    validated = graph.nodes_in(Part.VALID, config.data.split) if config.eval.enabled else slice(0)
    return named_task(config, graph.info).metric_for(config.eval.metric, graph.labels[validated])


def schedule_for(config: Config, graph: Graph) -> Schedule:
    train_nodes = graph.nodes_in(Part.TRAIN, config.data.split)
    return Schedule(
        train_nodes, config.train.batch_size, config.train.seed, option(config.model, "label_share")
    )


def planned_steps(config: Config, graph: Graph) -> int:
    steps = config.train.epochs * schedule_for(config, graph).steps_per_epoch
    return min(steps, config.train.max_steps or steps)
