from tests.diagnose.checks.calls import ALL_LOGS, web, with_log
from tests.diagnose.checks.case import Found, broken, sound
from tests.support.clusters import CRASHING, obj

RBAC = "rbac.authorization.k8s.io/v1"
LIST_PODS = 'list resource "pods" in API group "" in the namespace "shop"'


def refusal(request=LIST_PODS, namespace="shop"):
    return with_log(f'E0101 it is forbidden: User "system:serviceaccount:{namespace}:web" cannot {request}')


def granting(*verbs):
    bound = {
        "roleRef": {"kind": "Role", "name": "r"},
        "subjects": [{"kind": "ServiceAccount", "name": "web"}],
    }
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": list(verbs)}]
    account = obj("v1", "ServiceAccount", "web")
    return [obj(RBAC, "Role", "r") | {"rules": rules}, obj(RBAC, "RoleBinding", "r") | bound, account]


FORBIDDEN = Found(
    "call/forbidden",
    "Pod/web-1-0",
    None,
    "create role web-list-pods --verb=list,watch --resource=pods",
    "may not list pods in namespace shop",
)

CASES = [
    broken("it refuses a container that crashes", web(CRASHING), FORBIDDEN, logs=refusal()),
    broken(
        "or one that is ready",
        [*web(), *granting("get")],
        warnings=[FORBIDDEN._replace(words="role/r allows only get on pods")],
        logs=refusal(),
        flags=ALL_LOGS,
    ),
    broken(
        "across the cluster",
        web(CRASHING),
        FORBIDDEN._replace(
            step="create clusterrole shop-web-get-deployments-scale"
            " --verb=get --resource=deployments.apps/scale",
            words="create clusterrolebinding",
        ),
        logs=refusal('get resource "deployments/scale" in API group "apps" at the cluster scope'),
    ),
    sound(
        "call/forbidden", "a refusal of someone else", web(), logs=refusal(namespace="far"), flags=ALL_LOGS
    ),
    sound(
        "call/forbidden",
        "one that has been granted since",
        [*web(), *granting("*")],
        logs=refusal(),
        flags=ALL_LOGS,
    ),
]
