package hosts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/builder/builder/pkg/kubeapi"
	"github.com/builder/builder/pkg/secrets"
)

// etcdPod is reached through the API, as etcd's port is seldom open to an admin's machine.
type etcdPod struct {
	name   string
	client *http.Client
}

type member struct {
	ID        string
	Name      string
	PeerURLs  []string
	IsLearner bool
}

type memberList struct {
	Header struct {
		MemberID string `json:"member_id"`
	}
	Members []member
}

// call speaks to etcd's JSON gateway.
func call[Answer any](ctx context.Context, to etcdPod, path, body string) (answer Answer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://localhost/v3/"+path, strings.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := to.client.Do(request)
	if err != nil {
		return answer, fmt.Errorf("%s: %w", to.name, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return answer, fmt.Errorf("%s answers %s", to.name, text)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

func etcdPods(ctx context.Context, api *kubeapi.Client, s *secrets.Secrets, now time.Time) (pods []etcdPod, err error) {
	trust, err := s.EtcdCA.ClientTLS("builder", "builder", now)
	if err != nil {
		return nil, err
	}
	list, err := kubeapi.Get[struct {
		Items []struct{ Metadata kubeapi.Metadata }
	}](ctx, api, "/api/v1/namespaces/kube-system/pods?labelSelector="+url.QueryEscape("component=etcd,tier=control-plane"))
	for _, pod := range list.Items {
		pods = append(pods, etcdPod{pod.Metadata.Name, &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
			TLSClientConfig: trust, DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return api.Forward(ctx, "kube-system", pod.Metadata.Name, 2379)
			},
		}}})
	}
	return pods, err
}

// survey returns the members, and by ID the pods of those that are part of the quorum.
func survey(ctx context.Context, pods []etcdPod) (members []member, healthy map[string]etcdPod, err error) {
	lists, errs := make([]memberList, len(pods)), make([]error, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() {
			lists[i], errs[i] = call[memberList](ctx, pod, "cluster/member/list", `{"linearizable": true}`)
		})
	}
	group.Wait()
	healthy = map[string]etcdPod{}
	for i, list := range lists {
		if errs[i] == nil {
			members, healthy[list.Header.MemberID] = list.Members, pods[i]
		}
	}
	if len(healthy) == 0 {
		return nil, nil, errors.Join(append([]error{errors.New("no etcd member answers, so nothing was removed")}, errs...)...)
	}
	return members, healthy, nil
}

// departure is a member that can leave, and one that stays to be told so.
type departure struct {
	member member
	via    etcdPod
}

// planDeparture returns nil if the machine has no member, and refuses if the
// others would have no quorum.
func planDeparture(ctx context.Context, api *kubeapi.Client, s *secrets.Secrets, target machine, now time.Time) (*departure, error) {
	pods, err := etcdPods(ctx, api, s, now)
	if err != nil {
		return nil, fmt.Errorf("find etcd's pods: %w", err)
	}
	members, healthy, err := survey(ctx, pods)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(members, target.owns)
	if i < 0 {
		return nil, nil
	}
	leaving, voters := &departure{member: members[i]}, 0
	var down []string
	for _, other := range slices.Delete(members, i, i+1) {
		if other.IsLearner {
			continue
		}
		voters++
		if pod, answers := healthy[other.ID]; answers {
			leaving.via = pod
		} else {
			down = append(down, other.Name)
		}
	}
	switch {
	case voters == 0:
		return nil, fmt.Errorf("%s is etcd's only member, so removing it would end the cluster", target.name)
	case voters-len(down) <= voters/2:
		return nil, fmt.Errorf("removing %s would break etcd's quorum: of the %d members left, %s would be down; bring back or remove what is down first",
			target.name, voters, strings.Join(down, " and "))
	}
	return leaving, nil
}

// owns goes by address for a member that never started, as it has no name. A named
// one at that address may be another machine's by now.
func (m machine) owns(candidate member) bool {
	return candidate.Name == m.name || candidate.Name == "" && slices.ContainsFunc(candidate.PeerURLs, func(peer string) bool {
		parsed, err := url.Parse(peer)
		return err == nil && slices.Contains(m.addresses, parsed.Hostname())
	})
}

func (d *departure) remove(ctx context.Context) error {
	_, err := call[struct{}](ctx, d.via, "cluster/member/remove", fmt.Sprintf(`{"ID": %q}`, d.member.ID))
	return err
}
