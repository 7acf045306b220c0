// The reads and status writes of `swcctl run --relay-source none`, on controller-runtime.
package main

import (
	"context"
	"flag"
	"log"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const byRelay = "spec.relayRef.name"

type Relay struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

type RelayStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		RelayRef struct {
			Name string `json:"name"`
		} `json:"relayRef"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type RelayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Relay `json:"items"`
}

type RelayStatusList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []RelayStatus `json:"items"`
}

func (in *Relay) DeepCopyObject() runtime.Object {
	return &Relay{in.TypeMeta, *in.ObjectMeta.DeepCopy()}
}

func (in *RelayStatus) DeepCopyObject() runtime.Object {
	out := *in
	out.ObjectMeta = *in.ObjectMeta.DeepCopy()
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

func (in *RelayList) DeepCopyObject() runtime.Object {
	out := &RelayList{in.TypeMeta, *in.ListMeta.DeepCopy(), nil}
	for i := range in.Items {
		out.Items = append(out.Items, *in.Items[i].DeepCopyObject().(*Relay))
	}
	return out
}

func (in *RelayStatusList) DeepCopyObject() runtime.Object {
	out := &RelayStatusList{in.TypeMeta, *in.ListMeta.DeepCopy(), nil}
	for i := range in.Items {
		out.Items = append(out.Items, *in.Items[i].DeepCopyObject().(*RelayStatus))
	}
	return out
}

type reconciler struct {
	client.Client
	message string
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var obj RelayStatus
	if err := r.Get(ctx, request.NamespacedName, &obj); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	err := r.Get(ctx, client.ObjectKey{Name: obj.Spec.RelayRef.Name}, &Relay{})
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	ready := metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionFalse,
		Reason:             "SourceUnavailable",
		Message:            r.message,
		ObservedGeneration: obj.Generation,
	}
	if !meta.SetStatusCondition(&obj.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	obj.Status.ObservedGeneration = obj.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &obj, client.FieldOwner("swcctl/relaystatus"))
}

func (r reconciler) readersOf(ctx context.Context, relay client.Object) (requests []ctrl.Request) {
	var readers RelayStatusList
	must(r.List(ctx, &readers, client.MatchingFields{byRelay: relay.GetName()}))
	for i := range readers.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&readers.Items[i])})
	}
	return requests
}

func main() {
	message := flag.String("message", "", "the condition's message")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())

	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "socialweb.computer", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Relay{}, &RelayList{}, &RelayStatus{}, &RelayStatusList{})
	metav1.AddToGroupVersion(scheme, version)

	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metrics.Options{BindAddress: "0"},
	})
	must(err)

	ctx := ctrl.SetupSignalHandler()
	must(manager.GetFieldIndexer().IndexField(ctx, &RelayStatus{}, byRelay, func(obj client.Object) []string {
		return []string{obj.(*RelayStatus).Spec.RelayRef.Name}
	}))
	r := reconciler{manager.GetClient(), *message}
	must(ctrl.NewControllerManagedBy(manager).
		For(&RelayStatus{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&Relay{}, handler.EnqueueRequestsFromMapFunc(r.readersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(r))
	must(manager.Start(ctx))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
