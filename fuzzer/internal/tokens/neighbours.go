package tokens

// reach is how many tokens on either side of one are its neighbours.
const reach = 12

// neighbours keeps tokens in the order in which the program has them. Those of one table are of one kind.
type neighbours struct {
	list  [][]byte
	index map[string]int
}

// add reports whether the token is new.
func (n *neighbours) add(token string) bool {
	if _, known := n.index[token]; known {
		return false
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[token] = len(n.list)
	n.list = append(n.list, []byte(token))
	return true
}

func (n *neighbours) around(word []byte) [][]byte {
	at, known := n.index[string(word)]
	if !known {
		return nil
	}
	return n.list[max(at-reach, 0):min(at+reach+1, len(n.list))]
}
